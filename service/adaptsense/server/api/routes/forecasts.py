"""Forecasts and what-ifs."""

from fastapi import Request, Response

from adaptsense.client import Forecast
from adaptsense.server.api.common import Name, Reply, example, router, service_of
from adaptsense.server.serving import forecasting

read = router("read", "insight")
routers = (read,)


class ForecastQuestion(forecasting.Question):
    model_config = example(horizon="4h")


@read.post("/v1/sensors/{name}/forecast", response_model=Forecast)
def post_forecast(request: Request, name: Name, question: ForecastQuestion) -> Response:
    """A prediction for each usual step after the present row, if the tags stay or are moved."""
    return Reply(forecasting.forecast(service_of(request), name, question))
