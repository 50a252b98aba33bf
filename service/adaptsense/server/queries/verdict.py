"""Whether a sensor can be trusted. The API, the metrics and every page give this one verdict."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from adaptsense.domain.data import SECOND, Json
from adaptsense.domain.times import position, spoken
from adaptsense.online.comparison import LAST_VALUE, SIGNIFICANCE
from adaptsense.online.metrics import Tally
from adaptsense.quality.lab import LabState
from adaptsense.server.queries import connectors
from adaptsense.server.queries.recent import Recent

LEVELS = ("bad", "caution", "neutral", "good")
TOPICS = {
    "value": "the value's quality",
    "limit": "a limit ahead",
    "rows": "rows arriving",
    "lab": "lab results arriving",
    "held": "held lab results",
    "error": "the recent error",
    "training": "training",
    "backlog": "training keeping up",
    "connector": "the connector",
    "drift": "a drifting instrument",
    "model": "the model",
}
"""What a finding can be about. Alerts follow each topic by itself, so a lasting remark hides no new one."""
_ENOUGH = 10  # recent labels
_WORSE = 1.3  # times the last lab value's recent error
_SHOWN_REASONS = 3
_BEHIND_SECONDS = 900  # that a step may wait, beyond what its searches may take


@dataclass(frozen=True)
class Remark:
    level: str
    title: str
    text: str
    topic: str = "model"


@dataclass(frozen=True)
class Signs:
    """Durations are in microseconds."""

    sensor: Json  # as the API describes it
    workers: int
    value_age: int | None
    spacing: int  # between the latest rows; 0 where they have no times
    lab_age: int | None
    silent: bool  # the lab
    labs: dict[str, LabState]
    recent: Recent
    corrections: list[str]  # that the serving version makes to readings
    stalls: list[str]  # why its models have stopped learning
    drift: Json | None  # the `tag`, `size` and `start` of one that the latest prediction found
    limits: list[Json]  # that the forecast is about to cross


def verdict(signs: Signs) -> Json:
    """The gravest remark, and all of them. There is always one."""
    sensor, recent = signs.sensor, signs.recent
    if sensor["ready"]:
        remarks = [
            *_value(signs),
            *map(_limit, signs.limits),
            *_lab(signs),
            *_recent(signs),
            *_model(signs),
            _record(sensor),
        ]
    else:
        remarks = [_unready(sensor)]
    remarks += _lanes(signs)
    remarks += [
        Remark("caution", *finding, "connector")
        for connector in sensor["connectors"]
        for finding in connectors.findings(connector)
    ]
    if not signs.workers and sensor["started"] and sensor["pending"]:
        text = "Nothing is trained or scored until you start one with “adaptsense worker”."
        remarks.insert(
            0, Remark("caution" if sensor["ready"] else "bad", "No worker is running", text, "training")
        )
    remarks.sort(key=lambda remark: LEVELS.index(remark.level))
    return {
        **asdict(remarks[0]),
        "findings": list(map(asdict, remarks)),
        "value_age": None if signs.value_age is None else signs.value_age / SECOND,
        "lab_age": None if signs.lab_age is None else signs.lab_age / SECOND,
        "recent": {
            "strategy": recent.lane.errors(),
            "strategy_last_value": recent.last_value.errors(),
            "served": recent.clients.served.errors(),
            "last_value": recent.clients.last_value.errors(),
        },
    }


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def _results(rows: int, targets: int) -> str:
    """With several targets, a sample need not have a result for each."""
    return f"{rows:,} {'sample' if targets > 1 else 'lab result'}{'s' * (rows != 1)}"


def _unready(sensor: Json) -> Remark:
    if not sensor["started"]:
        return Remark(
            "neutral",
            "Waiting for history",
            "Send past rows with their lab results; the Connect page shows how.",
        )
    if failure := sensor["lanes"][sensor["serve"]]["failure"]:
        cure = "Serve another strategy on the Models page, or send more lab results: each batch tries again."
        return Remark("bad", "Training failed", f"{_sentence(failure)} {cure}", "training")
    return Remark(
        "neutral",
        "Training",
        "Until the first version is ready, rows are stored and answered without a value.",
    )


def _lanes(signs: Signs) -> Iterator[Remark]:
    sensor = signs.sensor
    if signs.stalls:
        text = f"{_sentence('; '.join(signs.stalls))} Its values are uncertain until it learns again."
        yield Remark("caution", "The model has stopped learning", text, "backlog")
    allowed = _BEHIND_SECONDS + sensor["search"]["initial_seconds"] + sensor["search"]["batch_seconds"]
    if late := {name: lane["behind"] for name, lane in sensor["lanes"].items() if lane["behind"] > allowed}:
        waited = spoken(int(max(late.values()) * SECOND))
        cure = "Read the workers' log, or add a worker." if signs.workers else "Start a worker."
        text = f"Lab results have waited up to {waited} to be learnt by {', '.join(late)}. {cure}"
        yield Remark("caution", "Training is behind", text, "backlog")
    for name, lane in sensor["lanes"].items():
        if lane["interrupted"]:
            text = f"{_sentence(lane['interrupted'])} The step of {name} is being tried again."
            yield Remark("caution", "Training was interrupted", text, "training")


def _value(signs: Signs) -> Iterator[Remark]:
    latest, age = signs.sensor["latest"], signs.value_age
    if latest is None or age is None:
        yield Remark(
            "neutral",
            "No live rows",
            "No prediction was asked for the latest rows. The Connect page shows how to send them.",
            "rows",
        )
        return
    if age > (max(4 * signs.spacing, 120 * SECOND) if signs.spacing else 3600 * SECOND):
        yield Remark(
            "caution",
            f"No row for {spoken(age)}",
            "The latest value is that old. Check the link to the plant.",
            "rows",
        )
    more = len(latest["reasons"]) - _SHOWN_REASONS
    reasons = "; ".join([*latest["reasons"][:_SHOWN_REASONS], *([f"and {more} more"] if more > 0 else [])])
    if latest["quality"] == "bad":
        yield Remark("bad", "Do not use the latest value", f"In its row, {reasons}.", "value")
    if latest["quality"] == "uncertain":
        yield Remark("caution", "Latest value uncertain", f"In its row, {reasons}.", "value")


def _limit(crossing: Json) -> Remark:
    if "problem" in crossing:
        return Remark("caution", "No warning of limits", _sentence(crossing["problem"]), "limit")
    target, side = crossing["target"], crossing["side"]
    when = f"by {crossing['time']}" if crossing["time"] else f"within {crossing['steps']} rows"
    text = f"If the tags stay as they are, the chance of that {when} is {crossing['chance']:.0%}."
    return Remark("caution", f"{target} is heading past its {side} limit", text, "limit")


def _lab(signs: Signs) -> Iterator[Remark]:
    if held := [name for name, lab in signs.labs.items() if lab.held]:
        cure = "Accept, correct or withdraw it; otherwise later results will settle it."
        yield Remark(
            "caution",
            "A lab result is held",
            f"The latest for {', '.join(held)} is not credible. {cure}",
            "held",
        )
    if signs.silent:
        title = f"No lab result for {spoken(signs.lab_age or 0)}" if signs.spacing else "The lab is silent"
        yield Remark(
            "caution",
            title,
            "That is far longer than usual, so nothing shows that the model is still right.",
            "lab",
        )


def _errors(tally: Tally) -> dict[str, float]:
    """By target, or else for the state, where enough labels were scored."""
    if tally.sums:
        return {name: sums.absolute / sums.rows for name, sums in tally.sums.items() if sums.rows >= _ENOUGH}
    return {"the state": tally.wrong / tally.states} if tally.states >= _ENOUGH else {}


def _recent(signs: Signs) -> Iterator[Remark]:
    """A long good record must not hide what is happening now."""
    sensor, recent = signs.sensor, signs.recent
    pairs = [(recent.clients.served, recent.clients.last_value), (recent.lane, recent.last_value)]
    # The lane's errors are those of its latest versions, so they do not speak for a pinned one.
    for tally, last_value in pairs[:1] if sensor["pinned"] else pairs:
        results = _results(tally.rows, len(tally.sums))
        reference, what, margin = _errors(last_value), "that of repeating the last lab value", _WORSE
        if not last_value.rows or sensor["serve"] == LAST_VALUE:
            usual = sensor["lanes"][sensor["serve"]]["errors"]["mae"]
            reference, what, margin = usual or {}, "its usual size", 2
        errors = {name: error for name, error in _errors(tally).items() if name in reference}
        floor = 0 if tally.sums else 0.1  # a few wrong states more are chance
        if worse := [name for name, error in errors.items() if error > margin * reference[name] + floor]:
            figures = (f"{errors[name]:.3g} against {reference[name]:.3g} for {name}" for name in worse)
            text = f"Over the last {results}, the error was well above {what}: "
            text += f"{', '.join(figures)}."
            yield Remark("caution", "The recent error is high", text, "error")
            return
        if missed := [
            n
            for n, s in tally.sums.items()
            if s.intervals >= _ENOUGH and 1.5 * s.covered < sensor["auto"]["coverage"] * s.intervals
        ]:
            text = f"It missed far too many of the last {results} for {', '.join(missed)}."
            yield Remark("caution", "The interval is too narrow", text, "error")
            return


def _model(signs: Signs) -> Iterator[Remark]:
    sensor = signs.sensor
    if failure := sensor["lanes"][sensor["serve"]]["failure"]:
        yield Remark(
            "caution",
            "The last adaptation failed",
            f"{_sentence(failure)} Version {sensor['version']} keeps serving.",
            "training",
        )
    for text in signs.corrections:
        yield Remark("caution", "An instrument has shifted", f"{text} Mend the instrument, or set “rescale”.")
    if signs.drift:
        yield _drift(sensor, **signs.drift)
    for warning in dict.fromkeys(sensor["warnings"]):
        yield Remark("caution", "Model warning", warning)
    if sensor["paused"]:
        yield Remark(
            "caution", "Adaptation is paused", "Batches are scored but not learnt. Resume on the Models page."
        )


def _drift(sensor: Json, tag: str, size: float, start: int) -> Remark:
    amount = f"{abs(size):.3g} {sensor['units'].get(tag, '')}".rstrip()
    since = f"{position(start, timed=True)}" if sensor["timed"] else f"row {position(start, timed=False)}"
    text = (
        f"{tag} has drifted since about {since}, and now reads {amount} {'higher' if size > 0 else 'lower'} "
        "than the other tags imply. Have its calibration checked."
    )
    return Remark("caution", "An instrument drifts", text, "drift")


def _record(sensor: Json) -> Remark:
    """How the serving strategy has done against the last lab value. Every target must gain."""
    serve, lane = sensor["serve"], sensor["lanes"][sensor["serve"]]
    if sensor["pinned_bias"] == "live":
        text = "Its gains are fixed, and its bias follows the lab. The Models page compares it."
        return Remark("neutral", f"Pinned to version {sensor['version']}, with a live bias", text)
    if sensor["pinned"]:
        text = "It does not adapt. Watch the served error, and unpin on the Models page."
        return Remark("caution", f"Pinned to version {sensor['version']}", text)
    if serve == LAST_VALUE:
        return Remark("neutral", "Repeats the last lab value", "No model serves, so the tags are not used.")
    if LAST_VALUE not in sensor["lanes"]:
        text = "Add last-value to the strategies, to see whether the model beats the last lab value."
        return Remark("neutral", "Not compared", text)
    if LAST_VALUE not in lane["gain"]:
        return Remark(
            "neutral", "Not checked yet", "No lab result has been compared with its predictions so far."
        )
    judged = {name: own for name, own in lane["by_target"].items() if name in sensor["targets"]}
    judged = judged or {"": {part: lane[part][LAST_VALUE] for part in ("gain", "p_value")}}
    changes = [
        (
            f"{abs(own['gain']):.0%} {'less' if own['gain'] > 0 else 'more'} error"
            if own["gain"]
            else "no less error"
        )
        + (f" for {name}" if len(judged) > 1 else "")
        for name, own in judged.items()
    ]
    results = _results(lane["compared_rows"], len(judged))
    record = f"Over {results}, {serve} had {' and '.join(changes)} than repeating the last lab value"
    if any((own["gain"] or 0) <= 0 for own in judged.values()):
        cure = "Go by the lab, or serve a strategy that leads the leaderboard."
        return Remark("caution", "No better than the last lab value", f"{record}. {cure}")
    if any(own["p_value"] is None or own["p_value"] >= SIGNIFICANCE for own in judged.values()):
        return Remark("neutral", "Ahead, but not yet proven", f"{record}. That could still be chance.")
    return Remark("good", "Beats the last lab value", f"{record}, which is unlikely to be chance.")
