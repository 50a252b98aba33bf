"""The SABLE strategies: which mechanism is deployed, and from which model."""

from weakref import WeakKeyDictionary

import numpy as np

from adaptsense.domain.data import Examples, Floats, Window
from adaptsense.domain.settings.sensor import SensorSettings
from adaptsense.domain.strategy import Estimates, Model, Step, Traits
from adaptsense.models.sable.experts import Trainer
from adaptsense.models.sable.inputs import Inputs, tamed
from adaptsense.models.sable.mechanisms import MECHANISMS, best_on, candidates, cross_validate, first_pool
from adaptsense.models.sable.pool import Pool
from adaptsense.models.sable.state import SableState

RECENT_BATCHES = 6
RECENT_ROWS = (1000, 8000)
"""Spreads, wild values and shrinkage are judged on RECENT_BATCHES batches' worth of rows, within these."""

_UNPACKED: WeakKeyDictionary[Model, SableState] = WeakKeyDictionary()


class Sable:
    def __init__(self, name: str) -> None:
        """`name` is one of `strategies.SABLES`."""
        self._rule = name.removeprefix("sable-").removesuffix("-rc")
        self._corrects = name.endswith("-rc")
        self._adapts = name != "sable-0"

    def traits(self, settings: SensorSettings) -> Traits:
        return Traits(
            incremental=True,
            task="regress",
            adapts=self._adapts,
            mends=settings.sable.scale,
            foresees=self._rule == "optimal",
        )

    def start(self, step: Step) -> Model:
        history = step.known()
        inputs = Inputs().extended(step.tags, history.x)
        table = inputs.table(history)
        if step.settings.sable.scale:
            _, table = tamed(table[:0], table)
        trainer = Trainer.of(step.settings.sable, table[:0], table, anchor=False)
        return _model(SableState(inputs, {"AM0": first_pool(table, trainer)}), None, None)

    def adapt(self, model: Model, step: Step) -> Model:
        new = step.new()
        if not len(new) or not self._adapts:
            return model
        state = SableState.unpack(model.arrays)
        state = state.widened(state.inputs.extended(step.tags, new.x))
        batch, trainer = self._prepare(step, new, state.inputs)
        if self._rule == "retrain":
            return _model(SableState(state.inputs, {"retrain": first_pool(batch, trainer)}), "retrain", None)
        kept = best_on(batch, state.pools, trainer) if len(state.pools) > 1 else None
        pool = state.pools[kept] if kept else state.deployed
        if self._rule == "optimal" and len(future := step.future()):
            pools = candidates(pool, batch, trainer)
            mechanism = best_on(state.inputs.table(future), pools, trainer)
            return _model(SableState(state.inputs, {mechanism: pools[mechanism]}), mechanism, None)
        mechanism = self._mechanism(pool, batch, trainer)
        others = [other for other in MECHANISMS if self._corrects and other != mechanism]
        pools = candidates(pool, batch, trainer, [mechanism, *others])
        return _model(SableState(state.inputs, pools), mechanism, kept)

    def predict(self, model: Model, window: Window) -> Estimates:
        state = _UNPACKED.get(model)
        if state is None:
            state = _UNPACKED[model] = SableState.unpack(model.arrays)
        return Estimates(state.deployed.predict(state.inputs.read(window.x)))

    def _mechanism(self, pool: Pool, batch: Floats, trainer: Trainer) -> str:
        return f"AM{self._rule}" if self._rule.isdigit() else cross_validate(pool, batch, trainer)

    def _prepare(self, step: Step, new: Examples, inputs: Inputs) -> tuple[Floats, Trainer]:
        settings = step.settings.sable
        batch = inputs.table(new)
        earlier = batch[:0]
        if settings.scale:
            recent = step.known(last=int(np.clip(RECENT_BATCHES * len(new), *RECENT_ROWS)))
            earlier, batch = tamed(inputs.table(recent[~np.isin(recent.labels.keys, new.labels.keys)]), batch)
        return batch, Trainer.of(settings, earlier, batch, anchor=self._rule != "retrain")


def _model(state: SableState, mechanism: str | None, kept: str | None) -> Model:
    experts = state.deployed.experts
    used = np.any([(expert.slopes != 0) | expert.axes.any(axis=0) for expert in experts], axis=0)
    return Model(
        {"mechanism": mechanism, "kept": kept, "experts": len(experts)},
        state.pack(),
        matters=tuple(np.unique(state.inputs.columns[used, 0]).tolist()),
    )
