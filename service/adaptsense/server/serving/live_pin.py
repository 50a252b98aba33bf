"""A pinned version's live bias, from the stored lab results. So every process comes to the same one."""

from contextlib import nullcontext
from dataclasses import replace

from sqlalchemy import Connection

from adaptsense.domain.data import Examples
from adaptsense.domain.outputs import Output
from adaptsense.domain.strategy import Step
from adaptsense.domain.timing import labels_ahead
from adaptsense.models.live_bias import RESULTS, LiveBias
from adaptsense.online.lane import Version
from adaptsense.quality.checked_model import CheckedModel
from adaptsense.quality.survey import Believed
from adaptsense.storage import batches
from adaptsense.storage.record import StoredRecord
from adaptsense.storage.sensors import Sensor


def live_bias(
    connection: Connection, sensor: Sensor, version: Version, output: Output, checked: CheckedModel
) -> tuple[LiveBias, Examples] | None:
    """With the results that it rests on; None until there is one that the version has not learnt.

    Those that came during a pause count once a batch has come after it, as for a strategy.
    """
    fit, through = version.fits[output.name], batches.last_unpaused(connection, sensor.id)
    record = StoredRecord(lambda: nullcontext(connection), sensor, sensor.batches).for_version(version.batch)
    believed = Believed(record, checked.watch)
    labels = believed.labels(output, after=-1, through=through, last=RESULTS)
    if not output.numeric or not len(labels := labels[labels.batch > fit.through]):
        return None
    examples = Step(sensor.settings, output, believed, -1, through).examples(labels, fit.model.lookback)
    if not len(examples := examples[examples.window.times > fit.watch.notes.through]):
        return None
    own = replace(checked, watch=fit.watch, with_bias=None)
    ahead = labels_ahead(examples, sensor.settings)
    return LiveBias.fit(own, examples, ahead, sensor.settings.auto.coverage), examples
