"""Whether lanes keep up with their batches, and why not."""

from adaptsense.core.data import Json
from adaptsense.store.database import Stored

ADAPTATION = "adaptation"
"""What failures and interruptions call a lane's step."""


def interruption(troubles: Json | None, lane: Stored) -> str | None:
    """Why the lane's next step is being tried again, if it is."""
    noted = (troubles or {}).get("interrupted", {}).get(lane.strategy, {}).get(ADAPTATION)
    return noted["reason"] if noted and noted["through"] == lane.through else None
