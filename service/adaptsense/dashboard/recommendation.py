"""Which strategy a backtest speaks for, in plain words."""

from collections.abc import Mapping
from math import inf, log
from statistics import fmean

from adaptsense.domain.data import Json
from adaptsense.online.comparison import LAST_VALUE, SIGNIFICANCE

_BASELINE = "baseline"
_NAMES = {LAST_VALUE: "repeating the last lab value", _BASELINE: "the model that never adapts (baseline)"}


def recommendation(errors_document: Json) -> str:
    return " ".join(sentences_of(errors_document))


def sentences_of(errors_document: Json) -> list[str]:
    """A few sentences of plain text, the first of which is the advice. No lane with foresight is advised."""
    lanes = _contenders(errors_document)
    best = best_strategy(errors_document)
    if best is None:
        return [
            "There is nothing to recommend.",
            "No strategy that can be deployed scored any row: see the failures, or run other strategies.",
        ]
    lane = lanes[best]
    sentences = [*_advice(best, lanes), f"On {lane['rows']:,} later rows, {best} had {_errors(lane)}."]
    if len(lane["mae"] or ()) > 1:
        for target, own in lane["by_target"].items() if best != LAST_VALUE else ():
            sentences.append(_against(f"For {target}, that", own["gain"], own["p_value"], LAST_VALUE))
        leaders = {target: best_strategy(errors_document, target) for target in lane["mae"]}
        sentences += [
            f"For {target} alone, {name} did best." for target, name in leaders.items() if name != best
        ]
    else:
        references = [name for name in _NAMES if name != best and name in lane["gain"]]
        sentences += [
            _against("That", lane["gain"][name], lane["p_value"][name], name) for name in references
        ]
    if (late := errors_document.get("one_sample_late")) is not None:
        sentences += _optimism(best, late)
    if LAST_VALUE not in lanes:
        sentences.append("Run last-value too: repeating the last lab value often beats every model.")
    if failed := len({failure["batch"] for failure in lane["failures"]}):
        sentences.append(f"It failed at {failed} of its steps, so look at the failures first.")
    return sentences


def best_strategy(errors_document: Json, target: str | None = None) -> str | None:
    """The deployable strategy with the lowest error for one target or, by their geometric mean, for all.

    `last-value` wins a tie, since it needs no model.
    """
    lanes = _contenders(errors_document)
    targets = set().union(*(lane["mae"] or () for lane in lanes.values()))
    targets = {target} if target in targets else targets

    def loss(lane: Json) -> float:
        errors = [(lane["mae"] or {}).get(name, inf) for name in targets]
        return fmean(log(error + 1e-300) for error in errors) if errors else lane["error_rate"]

    return min(lanes, key=lambda name: (loss(lanes[name]), name != LAST_VALUE), default=None)


def _contenders(errors_document: Json) -> dict[str, Json]:
    lanes = errors_document["strategies"]
    return {name: lane for name, lane in lanes.items() if lane["rows"] and not lane["bound"]}


def _advice(best: str, lanes: Mapping[str, Json]) -> list[str]:
    if len(lanes) == 1:
        return [f"Only {best} was scored, so there is nothing to compare."]
    if best == LAST_VALUE:
        return [
            "No model beat repeating the last lab value.",
            "Keep to the lab's results, or try other tags, more history, or the lab's true delay.",
        ]
    if LAST_VALUE not in lanes:
        return [f"Of the strategies that ran, {best} did best."]
    lane = lanes[best]
    overall = {"": {part: lane[part].get(LAST_VALUE) for part in ("gain", "p_value")}}
    judged = lane["by_target"] or overall
    proven = [name for name, own in judged.items() if (own["gain"] or 0) > 0 and _significant(own["p_value"])]
    if len(proven) == len(judged):
        return [f"Use {best}."]
    if proven:
        others = " and ".join(name for name in judged if name not in proven)
        return [
            f"{best} beats repeating the last lab value for {' and '.join(proven)}, but not for {others}.",
            "Give each target a sensor of its own, and judge each by itself.",
        ]
    return [
        f"{best} did best, but is not proven better than repeating the last lab value.",
        "Run it beside the lab, or backtest on more batches, before you rely on it.",
    ]


def _optimism(best: str, late: Json) -> list[str]:
    """`late` has the errors by strategy with a delay of one sample."""
    warning = (
        "These figures are optimistic: the lab's delay is unknown, so each result counted as known at once."
    )
    if best not in late or not late[best]["rows"]:
        return [warning, "There are too few results to measure a delay of one sample."]
    figures = f"With a delay of one sample, {best} had {_errors(late[best])}"
    if best != LAST_VALUE:
        figures += f"; {_NAMES[LAST_VALUE]} had {_errors(late[LAST_VALUE])}"
    return [warning, f"{figures}."]


def _significant(p_value: float | None) -> bool:
    return p_value is not None and p_value < SIGNIFICANCE


def _errors(lane: Json) -> str:
    parts = []
    if lane["mae"]:
        figures = " and ".join(f"{mae:.3g} for {target}" for target, mae in lane["mae"].items())
        parts.append(f"a mean absolute error of {figures}")
    if len(lane["mae"] or ()) > 1:
        shares = (lane.get("error_rates") or {}).items()
        parts += [f"{share:.1%} of the states of {target} wrong" for target, share in shares]
    elif lane["error_rate"] is not None:
        parts.append(f"{lane['error_rate']:.1%} of the states wrong")
    return ", and ".join(parts)


def _against(subject: str, gain: float | None, p_value: float | None, reference: str) -> str:
    if not gain:
        return f"{subject} is no less error than {_NAMES[reference]}."
    if p_value is None:
        proof = "though there are too few batches to rule out chance"
    else:
        figure = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        proof = f"which {'is unlikely to' if _significant(p_value) else 'could'} be chance ({figure})"
    change = f"{abs(gain):.0%} {'less' if gain > 0 else 'more'}"
    return f"{subject} is {change} error than {_NAMES[reference]}, {proof}."
