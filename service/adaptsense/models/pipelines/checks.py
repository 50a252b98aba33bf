"""Checking a sensor's search settings against the catalogue, without a JVM."""

from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.search import NUMERIC_METRICS, SearchSettings
from adaptsense.models.pipelines.catalogue import Catalogue
from adaptsense.models.pipelines.given import read_given
from adaptsense.models.pipelines.space import EMPTY, Space
from adaptsense.models.pipelines.table import Shape


def check_search(search: SearchSettings, catalogue: Catalogue, numeric: bool | None) -> None:
    """`numeric` is None while the task is unknown."""
    for slot, names in search.only.items():
        for name in names:
            if name != EMPTY or slot == "predictor":
                catalogue.find(name, slot)
    for name in search.exclude:
        catalogue.find(name, *dict.fromkeys(component.kind for component in catalogue))
    if search.engine == "auto-weka" and search.trials:
        raise BadInput("Auto-WEKA goes by the clock, so give it seconds and not `search.trials`")
    start = None if search.start is None else read_given(catalogue, search.start)
    objections = []
    for numbers in (False, True) if numeric is None else (numeric,):
        shape = Shape(rows=100, numeric=10, categorical=0, states=0 if numbers else 2, gaps=True)
        if search.metric and (search.metric in NUMERIC_METRICS) != numbers:
            objections.append(f"the metric {search.metric} is not for {'numbers' if numbers else 'states'}")
        elif start and (objection := catalogue.objection(start, shape)):
            objections.append(f"the start pipeline does not suit the task: {objection}")
        elif start and search.space == "paper" and (start.is_own or start.plain() != start):
            objections.append("the start pipeline has parts that only search.space=plant has")
        elif not Space(catalogue, shape, search).defaults():
            objections.append("search.only and search.exclude leave no pipeline that suits the task")
        else:
            return
    raise BadInput("; ".join(dict.fromkeys(objections)))
