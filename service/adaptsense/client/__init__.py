"""A client for the REST API. It imports nothing else of adaptsense."""

from adaptsense.client.calls import Client, Refused, Table, Unavailable
from adaptsense.client.replies import (
    Explanation,
    Forecast,
    Label,
    Prediction,
    Predictions,
    Receipt,
    Rejection,
)

__all__ = [
    "Client",
    "Explanation",
    "Forecast",
    "Label",
    "Prediction",
    "Predictions",
    "Receipt",
    "Refused",
    "Rejection",
    "Table",
    "Unavailable",
]
