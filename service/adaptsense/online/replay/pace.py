"""The pace of a backtest: what keeps its run time bounded, and what it has to assume about the lab."""

import numpy as np

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.times import spoken
from adaptsense.online.replay.dataset import Dataset
from adaptsense.online.replay.plan import Plan

_MOST_REFITS = 20


def paced(dataset: Dataset, settings: SensorSettings, plan: Plan) -> tuple[SensorSettings, list[str]]:
    """The settings to run with, and sentences for the user. Refuses an impossible plan."""
    batches, _ = plan.split(dataset, dataset.labels(settings), settings)
    results, notes = int((batches > 0).sum()), []
    if plan.batches is None and plan.batch_size is None:
        group = -(-results // int(batches.max()))
        notes.append(
            "Results come one at a time."
            if group == 1
            else f"To bound the run time, results come {group} at a time."
        )
        gathered = -(-results // _MOST_REFITS)
        if "min_rows" not in settings.model_fields_set and gathered > settings.min_rows:
            settings = settings.model_copy(update={"min_rows": gathered})
            notes.append(
                f"To bound the run time, pipelines and SABLE adapt every {gathered} results (`min_rows`)."
            )
    if settings.label_delay is None and dataset.reported is None:
        notes.append(
            "Each result is assumed to be known at once, which makes errors look too good. "
            "Give the real delay in `label_delay`."
        )
    elif settings.label_delay is None and dataset.reported is not None:
        usual = int(np.median((dataset.reported - dataset.sampled)[batches >= 0]))
        notes.append(
            f"Each result is known from its reporting time, typically {spoken(usual)} after its sample."
        )
    return settings, notes
