"""Fit any design to the same examples. What designs share, such as their features, is worked out once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptsense.domain.data import Examples, Floats, Ints, Values
from adaptsense.domain.outputs import Output
from adaptsense.models.coding import Coding
from adaptsense.models.designs import Design
from adaptsense.models.feature_selection import MOST_CHANNELS, Selection, choose
from adaptsense.models.gaussian import MOST_EXAMPLES, Process, fit_process
from adaptsense.models.grades import remembered
from adaptsense.models.lags import Lags
from adaptsense.models.learners import Outside, Regression, each_channel, grouped, parts, present, rounded
from adaptsense.models.lot_effects import Points, thinned
from adaptsense.models.lot_process import LotProcess, fit_lot_process
from adaptsense.models.regression import Memory, intercept, ridge, trailing_mean
from adaptsense.models.signs import signed_filter
from adaptsense.models.surface import Surface
from adaptsense.models.warp import Warp
from adaptsense.support.sharing import shared

_CURVE_SHARE = 1.3  # of a surface's distance, where a channel's present value has 1
_LEAST_BANDS = 12  # that a Gaussian process or a signed tag may use, whatever was selected
_PROCESS_FROM = 10  # examples
_LEAST_ROWS = 20  # that an estimator learns, whatever its memory
_GROUPS = (0, 1, 4, 11, 27, 90, 256)  # lags at which the bands begin that an estimator reads


@dataclass(frozen=True)
class Fitting:
    """`features` are those that `lags` makes of the examples."""

    output: Output
    examples: Examples
    lags: Lags
    features: Floats
    signs: Ints  # by channel; 0 for none
    source: bytes  # a digest of the history whose first examples these are
    latest: int | None = None  # learners get only this many of the examples. Lags are chosen on all

    @cached_property
    def _coded(self) -> tuple[Coding, Floats]:
        return Coding.fit(self.examples.y, self.output)

    @property
    def coding(self) -> Coding:
        return self._coded[0]

    @cached_property
    def signed(self) -> Floats:
        """By channel and band, the filter through which the signed tags act."""
        if not self.signs.any():
            return np.zeros(self.features.shape[1:])
        columns = self._coded[1]
        choice = choose(self.features, columns)
        terms = choice.widened(choice.terms, self.features.shape[1:])
        others = np.tensordot(self.features, terms[..., ~terms[self.signs != 0].any(axis=(0, 1))])
        bands = max(choice.bands, 1) if terms[self.signs != 0].any() else max(choice.bands, _LEAST_BANDS)
        return signed_filter(self.features, columns[:, 0], self.signs, bands, others)

    @cached_property
    def _all(self) -> tuple[Floats, Floats]:
        """The features without the signed tags, and the columns to regress on without their effect."""
        if not self.signs.any():
            return self.features, self._coded[1]
        return self.features * (self.signs == 0)[:, None], self._coded[1] - np.tensordot(
            self.features, self.signed
        )[:, None]

    @cached_property
    def _choice(self) -> Selection:
        return shared(("selection", self.source, len(self.examples)), lambda: choose(*self._all))

    @cached_property
    def _chosen(self) -> tuple[Floats, Floats]:
        """What learners learn from: the chosen channels and bands, and the columns."""
        features, y = (part[-(self.latest or 0) :] for part in self._all)
        return np.ascontiguousarray(features[:, self._choice.channels, : self._choice.bands]), y

    @cached_property
    def _warp(self) -> Warp:
        features, y = self._chosen
        return Warp.fit(np.tensordot(features, self._choice.terms), y)

    def _wide(self, reads: Floats) -> Floats:
        return self._choice.widened(reads, self.features.shape[1:]) * (self.signs == 0)[:, None, None]

    def learner(self, design: Design) -> Regression | Process | LotProcess | Outside:
        """Raises Failure."""
        if design.estimator is not None and self.features.shape[1]:
            reads, x, y = self.table(design)
            rows = self.training_rows(design, x, y)
            return Outside(reads, design.estimator.fit(x[rows], y[rows]))
        plain = replace(design, name="", updates=())
        return shared((plain, self.source, len(self.examples), self.latest), lambda: self._own(plain))

    def _own(self, design: Design) -> Regression | Process | LotProcess:
        (features, y), starts = self._chosen, self.examples.window.starts
        warp = self._warp if design.warped else Warp.none()
        if self.output.numeric and len(y) >= _PROCESS_FROM and features.any() and np.ptp(y):
            if design.kind == "gaussian":
                return self._process(design, warp)
            if design.kind == "lots" and starts is not None:
                return self._lot_process(starts)
        if design.kind == "course":
            has_age = self.lags.columns[:1].tolist() == [0]
            if self.output.numeric and has_age and starts is not None and len(y) >= _PROCESS_FROM:
                return self._lot_process(starts, by_age=True)
            design = replace(design, kind="median")
        target = warp(y)
        linear = self._filter(target, design)
        reads, surface, residuals = linear, Surface.none(), target - np.tensordot(features, linear)
        if design.surface and features.size:
            offered = np.concatenate([parts(linear), self._choice.curved], axis=2)
            x = np.tensordot(features, offered)
            inputs, surface = Surface.fit(x, _shares(x, linear), residuals, design.memory)
            reads = np.concatenate([linear, offered[..., inputs]], axis=2)
            residuals = residuals - surface(x[:, inputs])
        if design.kind == "median":  # the one learner to which the signed tags are not added
            residuals = self._coded[1][-len(y) :]
        return Regression(self._wide(reads), intercept(residuals, design.memory), surface, warp)

    def _filter(self, y: Floats, design: Design) -> Floats:
        """By chosen channel, band and column."""
        features, terms = self._chosen[0], self._choice.terms
        count, channels, bands = features.shape
        if design.kind == "median" or (design.lags == "present" and design.surface):
            return np.zeros((channels, bands, y.shape[1]))
        if design.lags in ("present", "selected"):
            terms = terms if design.lags == "selected" else present(channels, bands)
            return terms @ ridge(np.tensordot(features, terms), y, design.memory)
        return ridge(features.reshape(count, -1), y, design.memory, bands).reshape(
            channels, bands, y.shape[1]
        )

    def _process(self, design: Design, warp: Warp) -> Process:
        choice, count = self._choice, min(self._remembered(design), MOST_EXAMPLES)
        grades, kept = self.lags.grades(self.examples.window), np.arange(len(self.examples))[-count:]
        if grades is not None and self.latest is None and design.memory.half_life is None:
            kept = remembered(grades, count)
        features, y = (part[kept] for part in self._all)
        wide = self._many_channels
        terms, curved = (self._wide(part)[wide] for part in (choice.terms, choice.curved))
        bands = max(choice.bands, _LEAST_BANDS)
        if design.lags == "present":
            bands, terms, curved = 1, terms[..., :0], curved[..., :0]
        times = self.examples.window.times[kept]
        process = fit_process(features[:, wide], times, y[:, 0], self.lags.edges, bands, terms, curved, warp)
        reads = np.zeros((*self.features.shape[1:], process.reads.shape[2]))
        reads[wide] = process.reads
        return replace(process, reads=reads)

    def _lot_process(self, starts: Ints, *, by_age: bool = False) -> LotProcess:
        """It reads the lot's age, which is the first channel, the others now, and the selected lags."""
        chosen = thinned(starts)[-MOST_EXAMPLES:]
        features, y = (part[chosen] for part in self._all)
        now = present(*features.shape[1:])[..., np.union1d(0, self._many_channels)]
        terms = self._wide(self._choice.terms)
        reads = np.concatenate([now, terms[..., terms[:, 1:].any(axis=(0, 1))]], axis=2)
        if by_age:
            reads, y = now[..., :1], self._coded[1][chosen]
        rows = Points(self.examples.window.times[chosen], starts[chosen], np.ones(len(y)))
        zero = -self.coding.offsets.item() / self.coding.slopes.item()
        return fit_lot_process(features, reads, y[:, 0], rows, zero)

    @cached_property
    def _many_channels(self) -> Ints:
        """The chosen channels, the grades', and those that go best with the labels' changes."""
        features, y = self._all
        x, y = (np.diff(part[-1000:], axis=0, prepend=0) for part in (features[:, :, 0], y[:, 0]))
        fits = np.abs(y[1:] @ x[1:]) / (np.linalg.norm(x[1:], axis=0) + 1e-9)
        fits[self._choice.channels] = fits[self.lags.columns == self.lags.grade] = np.inf
        ranked = np.argsort(-fits, kind="stable")
        return np.sort(ranked[self.signs[ranked] == 0][:MOST_CHANNELS])

    def _remembered(self, design: Design) -> int:
        count = len(self._chosen[1])
        return min(max(int(count * 2 * (design.memory.half_life or 1)), _LEAST_ROWS), count)

    def table(self, design: Design) -> tuple[Floats, Floats, Values]:
        """For an estimator: its map of the features, and the examples as it gets them.

        It cannot learn from changes, as a ridge does. So `detrend` takes the drift off its labels instead,
        as a ridge's residuals show it.
        """
        (features, y), choice, memory = self._chosen, self._choice, design.memory
        channels, bands = features.shape[1:]
        if design.lags == "filtered" or memory.detrend:
            linear = self._filter(y, Design("", "ridge", memory=Memory(memory.detrend, memory.span)))
        if design.lags == "present":
            reads = present(*self.features.shape[1:])[..., self._many_channels]
        elif design.lags == "bands":
            groups = grouped(self.lags.edges[: bands + 1], bands, _GROUPS)
            reads = self._wide(each_channel(np.tile(groups, (channels, 1, 1))))
        else:
            own = (
                parts(linear)
                if design.lags == "filtered"
                else np.concatenate([choice.terms, present(channels, bands)], axis=2)
            )
            reads = self._wide(np.concatenate([own, choice.curved], axis=2))
        reads = reads if reads.shape[2] else np.zeros((*reads.shape[:2], 1))
        x = rounded(np.tensordot(self.features[-len(y) :], reads))
        if not self.output.numeric:
            return reads, x, self.examples.y[-len(y) :]
        if memory.detrend:
            residuals = y - np.tensordot(features, linear)
            drift = (
                trailing_mean(residuals, memory.span) + trailing_mean(residuals[::-1], memory.span)[::-1]
            ) / 2
            y = y - memory.detrend * (drift - drift[-1])
        return reads, x, y[:, 0].round(9)

    def training_rows(self, design: Design, x: Floats, y: Values) -> Ints:
        """Those within the design's memory, thinned to what its estimator can afford."""
        count = self._remembered(design)
        rows = design.estimator.rows(x[-count:], y[-count:]) if design.estimator else count
        return np.linspace(len(y) - count, len(y) - 1, rows).round().astype(np.int64)


def _shares(x: Floats, linear: Floats) -> Floats:
    """Of a surface's distance. The output gets a fixed share, and a channel's part the root of its size."""
    channels, _, columns = linear.shape
    sizes = x[:, columns : columns + channels * columns].std(axis=0)
    output = np.full(columns, 0.5 * np.sqrt(channels / columns))
    shares = np.concatenate([output, np.sqrt(sizes / (sizes.sum() + 1e-12) * channels), np.ones(channels)])
    return np.append(shares, np.full(x.shape[1] - len(shares), _CURVE_SHARE))
