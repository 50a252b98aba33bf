"""Which strategy a backtest speaks for, in plain words."""

from collections.abc import Mapping
from statistics import fmean, median

from adaptsense.core.data import Json

_LAST_VALUE = "last-value"
_BASELINE = "baseline"
_SIGNIFICANCE = 0.05
_NAMES = {_LAST_VALUE: "repeating the last lab value", _BASELINE: "the model that never adapts (baseline)"}


def recommendation(errors_document: Json) -> str:
    """A few sentences of plain text, the first of which is the advice. A bound is never advised."""
    lanes = _contenders(errors_document)
    best = best_strategy(errors_document)
    if best is None:
        return (
            "There is nothing to recommend. No strategy that can be deployed scored any row: "
            "see the failures, or run other strategies."
        )
    lane = lanes[best]
    sentences = [*_advice(best, lanes), f"On {lane['rows']:,} later rows, {best} had {_errors(lane)}."]
    sentences += [_against(lane, name) for name in _NAMES if name != best and name in lane["gain"]]
    if _LAST_VALUE not in lanes:
        sentences.append("Run last-value too: repeating the last lab value often beats every model.")
    if failed := len({failure["batch"] for failure in lane["failures"]}):
        sentences.append(f"It failed at {failed} of its steps, so look at the failures first.")
    return " ".join(sentences)


def best_strategy(errors_document: Json) -> str | None:
    """The deployable strategy with the lowest error. `last-value` wins a tie, since it needs no model."""
    lanes = _contenders(errors_document)
    losses = _losses(lanes)
    return min(lanes, key=lambda name: (losses[name], name != _LAST_VALUE), default=None)


def _contenders(errors_document: Json) -> dict[str, Json]:
    lanes = errors_document["strategies"]
    return {name: lane for name, lane in lanes.items() if lane["rows"] and not lane["bound"]}


def _losses(lanes: Mapping[str, Json]) -> dict[str, float]:
    """By gains, which rest on the same rows for all; without any, by the lanes' own errors."""
    for reference in _NAMES:
        if all(lane["gain"].get(reference) is not None for lane in lanes.values()):
            return {name: -lane["gain"][reference] for name, lane in lanes.items()}
    maes = {name: lane["mae"] or {} for name, lane in lanes.items()}
    usual = {
        target: median(mae[target] for mae in maes.values() if target in mae) or 1
        for target in set().union(*maes.values())
    }
    if not usual:
        return {name: lane["error_rate"] for name, lane in lanes.items()}
    return {
        name: fmean(mae.get(target, float("inf")) / scale for target, scale in usual.items())
        for name, mae in maes.items()
    }


def _advice(best: str, lanes: Mapping[str, Json]) -> list[str]:
    if len(lanes) == 1:
        return [f"Only {best} was scored, so there is nothing to compare."]
    if best == _LAST_VALUE:
        return [
            "No model beat repeating the last lab value.",
            "Keep to the lab's results, or try other tags, more history, or the lab's true delay.",
        ]
    if _LAST_VALUE not in lanes:
        return [f"Of the strategies that ran, {best} did best."]
    if _significant(lanes[best], _LAST_VALUE):
        return [f"Use {best}."]
    return [
        f"{best} did best, but is not proven better than repeating the last lab value.",
        "Run it beside the lab, or backtest on more batches, before you rely on it.",
    ]


def _significant(lane: Json, reference: str) -> bool:
    p_value = lane["p_value"].get(reference)
    return p_value is not None and p_value < _SIGNIFICANCE


def _errors(lane: Json) -> str:
    parts = []
    if lane["mae"]:
        figures = " and ".join(f"{mae:.3g} for {target}" for target, mae in lane["mae"].items())
        parts.append(f"a mean absolute error of {figures}")
    if lane["error_rate"] is not None:
        parts.append(f"{lane['error_rate']:.1%} of the states wrong")
    return ", and ".join(parts)


def _against(lane: Json, reference: str) -> str:
    gain, p_value = lane["gain"][reference], lane["p_value"][reference]
    if not gain:
        return f"That is no less error than {_NAMES[reference]}."
    if p_value is None:
        proof = "though there are too few batches to rule out chance"
    else:
        figure = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        proof = f"which {'is unlikely to' if _significant(lane, reference) else 'could'} be chance ({figure})"
    return (
        f"That is {abs(gain):.0%} {'less' if gain > 0 else 'more'} error than {_NAMES[reference]}, {proof}."
    )
