"""What is lost by keeping a version's gains, against the strategy that goes on adapting."""

import numpy as np

from adaptsense.domain.data import Json
from adaptsense.server.context import Service
from adaptsense.server.queries.insight import version_of
from adaptsense.server.queries.model_history import latest_scored
from adaptsense.server.serving.live_pin import live_bias


def comparison(service: Service, name: str, strategy: str | None, number: int) -> Json:
    """By target, the errors on the latest results that the version has not learnt; None without any."""
    with version_of(service, name, strategy, number, with_news=True) as (connection, subject):
        sensor, opened = subject.sensor, subject.opened
        found: Json = dict.fromkeys(opened.models)
        for output in sensor.settings.outputs:
            model = opened.models.get(output.name)
            if not model or not (fitted := live_bias(connection, sensor, opened.version, output, model)):
                continue
            bias, examples = fitted
            keys, made = latest_scored(service, sensor, subject.lane, output, 2 * len(examples))
            scored = dict(zip(keys.tolist(), made.tolist(), strict=True))
            adapting = np.array([scored.get(key, np.nan) for key in examples.labels.keys.tolist()])
            runs = {"frozen": model.predict(examples.window).y, "live": bias.tested, "adapting": adapting}
            if (same := np.isfinite(adapting)).any():
                errors = {kind: float(np.abs(run - examples.y)[same].mean()) for kind, run in runs.items()}
                found[output.name] = {"results": int(same.sum()), "mae": errors}
        return found
