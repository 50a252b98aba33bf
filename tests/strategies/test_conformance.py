"""Every strategy of ours passes the checks that plug-ins get. None is excused."""

import pytest

from adaptsense.online.strategies import NAMES, PIPELINES, SABLES, make_strategy
from adaptsense.plugins.conformance import CHECKS, Case

DEPLOYABLE = [
    *(name for name in NAMES if name != "sable-optimal"),
    *(f"paper {name}" for name in PIPELINES[2:3]),
]
CASES = [(name, "regress") for name in DEPLOYABLE] + [
    (name, "classify") for name in DEPLOYABLE if name not in SABLES
]


class PaperCase(Case):
    def run(self, *arguments, **options):
        search = self.settings.search.model_copy(update={"space": "paper"})
        self.settings = self.settings.model_copy(update={"search": search})
        return super().run(*arguments, **options)


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request, engine):
    name, task = request.param
    kind = PaperCase if name.startswith("paper ") else Case
    return kind(make_strategy(name.removeprefix("paper "), engine), task)


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_conforms(case, check):
    check(case)
