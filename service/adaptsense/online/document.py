"""The errors document, which the service and the backtest both give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from adaptsense.domain.data import Json
from adaptsense.online.comparison import BOUND, UNCOMPARED
from adaptsense.online.metrics import ServedTally, Tally


@dataclass(frozen=True)
class Score:
    """One lane's step on one batch."""

    batch: int
    tally: Tally
    version: int | None  # the lane's version once the batch was learnt
    failures: Sequence[str] = ()
    skipped_search: bool = False


@dataclass(frozen=True)
class Standing:
    """One lane so far. `scores` may be just those that changed; `total` is always over all."""

    through: int
    total: Tally
    scores: Sequence[Score]


def errors_document(
    lanes: Mapping[str, Standing],
    comparison: Mapping[str, Json],
    *,
    served: ServedTally | None = None,
    cursor: int | None = None,
) -> Json:
    return {
        "rows": max((lane.total.rows for lane in lanes.values()), default=0),
        "cursor": None if cursor is None else str(cursor),
        "served": None
        if served is None
        else {
            **served.errors(),
            "confusion": served.served.confusion or None,
            "confusions": served.served.confusions or None,
            "by_grade": served.errors_by_grade(),
        },
        "strategies": {
            name: {
                **lane.total.errors(),
                "confusion": lane.total.confusion or None,
                "confusions": lane.total.confusions or None,
                "by_grade": lane.total.errors_by_grade(),
                "through_batch": lane.through if lane.through >= 0 else None,
                "bound": name == BOUND,
                **UNCOMPARED | comparison.get(name, {}),
                "batches": [_entry(score) for score in lane.scores if score.batch],
                "failures": [
                    {"batch": score.batch, "reason": reason}
                    for score in lane.scores
                    for reason in score.failures
                ],
            }
            for name, lane in lanes.items()
        },
    }


def _entry(score: Score) -> Json:
    return {
        "batch": score.batch,
        **score.tally.errors(),
        "version": score.version,
        "skipped_search": score.skipped_search,
    }
