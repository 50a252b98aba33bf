"""A backtest's result as a document, and as a table."""

from collections.abc import Iterator

from adaptsense.domain.data import Json
from adaptsense.models.pipelines.recipes import has_pipeline, similarity_matrix
from adaptsense.online.replay.run import Result

SIMILAR_VERSIONS = 50


def document_of(result: Result) -> Json:
    """The errors document, with `similarity`: by lane and output, how alike its latest pipelines are."""
    similarity: dict[str, Json] = {}
    for name, lane in result.lanes.items():
        for output in result.settings.outputs:
            recipes = {
                v.batch: v.fits[output.name].model.recipe
                for v in lane.versions[-SIMILAR_VERSIONS:]
                if output.name in v.fits
            }
            if pipelines := {batch: recipe for batch, recipe in recipes.items() if has_pipeline(recipe)}:
                matrix = similarity_matrix(list(pipelines.values()))
                similarity.setdefault(name, {})[output.name] = {"batches": list(pipelines), "matrix": matrix}
    return {**result.errors(), "similarity": similarity, "scales": scales_of(result)}


def scales_of(result: Result) -> dict[str, str]:
    """By output: logarithmic if it is so in any lane's latest version."""
    latest = (lane.versions[-1].fits for lane in result.lanes.values() if lane.versions)
    logs = {name for fits in latest for name, fit in fits.items() if fit.model.recipe.get("scale") == "log"}
    return {output.name: "log" if output.name in logs else "linear" for output in result.settings.outputs}


def table_of(document: Json) -> str:
    lanes = document["strategies"]
    cells = {name: dict(_cells(name, lane, document.get("scales", {}))) for name, lane in lanes.items()}
    headings = list(
        dict.fromkeys(heading for row in sorted(cells.values(), key=len, reverse=True) for heading in row)
    )
    rows = [
        ["strategy", *headings],
        *([name, *(row.get(heading, "") for heading in headings)] for name, row in cells.items()),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    ]
    batches = max(len(lane["batches"]) for lane in lanes.values())
    lines += ["", f"{document['rows']:,} rows in {batches:,} batches, each scored before it was learnt."]
    if any(heading.startswith("vs ") for heading in headings):
        lines.append("vs: the share of that strategy's error that is avoided; * marks p < 0.05.")
    if any(heading.startswith("own") for heading in headings):
        lines.append(
            "own: the latest version's weight on its own models; the rest is on past lab values alone."
        )
    for same in dict.fromkeys(frozenset([name, *lane["same_as"]]) for name, lane in lanes.items()):
        if len(same) > 1:
            *others, last = (name for name in lanes if name in same)
            lines.append(f"{', '.join(others)} and {last} had the same errors in every batch.")
    for name, lane in lanes.items():
        if lane["bound"]:
            lines.append(f"{name} sees the next batch, so it cannot be deployed.")
        if failures := lane["failures"]:
            lines.append("{}, batch {batch}: {reason} ({} in all)".format(name, len(failures), **failures[0]))
    return "\n".join(lines)


def _cells(name: str, lane: Json, scales: Json) -> Iterator[tuple[str, str]]:
    targets = lane["mae"] or {}
    for target in targets:
        for heading, field in (("MAE", "mae"), ("RMSE", "rmse"), ("bias", "bias"), ("R2", "r2")):
            value = lane[field][target]
            yield (
                f"{heading} {target}" if len(targets) > 1 else heading,
                "" if value is None else f"{value:.4g}",
            )
        if scales.get(target) == "log" and (share := (lane["relative_error"] or {}).get(target)) is not None:
            yield f"relative {target}" if len(targets) > 1 else "relative", f"{share:.1%}"
    if lane["error_rate"] is not None:
        yield "wrong", f"{lane['error_rate']:.2%}"
    gains = {f"vs {other}": (other, gain, lane["p_value"][other]) for other, gain in lane["gain"].items()}
    if len(targets) > 1:  # one figure over all targets would hide a loss on one of them
        gains = {
            f"vs last-value {t}": ("last-value", own["gain"], own["p_value"])
            for t, own in lane["by_target"].items()
        }
    for heading, (reference, gain, p_value) in gains.items():
        mark = "*" if p_value is not None and p_value < 0.05 else " "
        yield heading, "" if gain is None or reference == name else f"{gain:+.1%}{mark}"
    if lane["rank"] is not None:
        yield "rank", f"{lane['rank']:.2f}"
    for output, weight in lane["own_weight"].items():
        yield f"own {output}" if len(lane["own_weight"]) > 1 else "own", f"{weight:.0%}"
