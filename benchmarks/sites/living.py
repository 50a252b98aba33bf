"""The product on a plant, through the library."""

import pandas as pd

from adaptsense import SoftSensor
from benchmarks.sites.plants import hours


def live(rows, lab, start, delay, **settings):
    """Fitted on what was known at `start`, it predicts each row, and learns each result once reported."""
    sensor = SoftSensor(targets=[lab.name], **{"auto": {"search": False}, **settings})
    sensor.fit(rows[rows.index < start], lab[lab.index + delay <= start].to_frame())
    served, now = [], start
    for sample in [*lab.index[lab.index + delay > start], None]:
        until = rows.index[-1] + hours(1) if sample is None else sample + delay
        if len(part := rows[(rows.index >= now) & (rows.index < until)]):
            served.append(sensor.predict(part).set_axis(part.index))
        if sample is not None:
            sensor.learn(lab.loc[[sample]].to_frame())
        now = until
    return sensor, pd.concat(served)
