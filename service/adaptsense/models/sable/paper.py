"""SABLE as the paper has it: raw tags, one row at a time, and nothing around the pool."""

from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.domain.data import Window
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, Step, Traits
from adaptsense.models.sable.experts import Trainer
from adaptsense.models.sable.inputs import Inputs
from adaptsense.models.sable.mechanisms import first_pool
from adaptsense.models.sable.rules import Rule
from adaptsense.models.sable.state import SableState

_UNPACKED: WeakKeyDictionary[Model, SableState] = WeakKeyDictionary()


class PaperSable:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule

    def traits(self, settings: SensorSettings) -> Traits:
        return Traits(
            incremental=True,
            task="regress",
            adapts=self._rule.adapts,
            mends=False,
            foresees=self._rule.deploys == "optimal",
        )

    def start(self, step: Step) -> Model:
        history = step.known()
        inputs = Inputs().extended(step.tags, history.x)
        table = inputs.table(history)
        trainer = Trainer.of(step.settings.sable, table[:0], table)
        return _model(SableState(inputs, {"AM0": first_pool(table, trainer)}), None, None)

    def adapt(self, model: Model, step: Step) -> Model:
        new = step.new()
        if not len(new) or not self._rule.adapts:
            return model
        state = SableState.unpack(model.arrays)
        state = state.widened(state.inputs.extended(step.tags, new.x))
        batch = state.inputs.table(new)
        future = state.inputs.table(step.future()) if self._rule.deploys == "optimal" else None
        trainer = Trainer.of(step.settings.sable, batch[:0], batch)
        pools, kept = self._rule.adapted(state.pools, batch, trainer, future)
        return _model(SableState(state.inputs, pools), next(iter(pools)), kept)

    def predict(self, model: Model, window: Window) -> Estimates:
        state = _UNPACKED.get(model)
        if state is None:
            state = _UNPACKED[model] = SableState.unpack(model.arrays)
        return Estimates(state.deployed.predict(state.inputs.read(window.x)))


def _model(state: SableState, mechanism: str | None, kept: str | None) -> Model:
    experts = state.deployed.experts
    used = np.any([(expert.slopes != 0) | expert.axes.any(axis=0) for expert in experts], axis=0)
    return Model(
        {"mechanism": mechanism, "kept": kept, "experts": len(experts)},
        state.pack(),
        matters=tuple(np.unique(state.inputs.columns[used, 0]).tolist()),
    )
