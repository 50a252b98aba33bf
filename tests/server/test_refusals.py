"""A refused setting is named by its own path, whatever forms it may take."""

import json

from pydantic import ValidationError

from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.server.api.problems import to_problem

WRONG = ["soon", -1.5, [[]], [{"from": "soon"}], {"y": "soon"}, {"y": {"delay": "soon"}}, {"early": "soon"}]
NESTED = [{"search": {"start": 1}}]


def refusal(**settings):
    try:
        SensorSettings.model_validate({"targets": ["y"], **settings})
    except ValidationError as error:
        return json.loads(to_problem(error).body)["detail"]
    return ""


def test_no_refusal_names_a_type():
    tried = [{name: value} for name in SensorSettings.model_fields for value in WRONG] + NESTED
    for settings in tried:
        for word in ("constrained-", "function-", "timedelta", ".str:", ".float:", ".datetime:", "dict["):
            assert word not in refusal(**settings), settings
    assert refusal(ramp="soon").startswith("ramp: give a duration such as 90s")
