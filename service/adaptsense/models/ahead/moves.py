"""Whether a model can be believed about a move of a tag."""

from collections.abc import Iterator

import numpy as np

from adaptsense.domain.data import Floats, Ints
from adaptsense.quality.checked_model import CheckedModel

_ALONE = 0.35  # of its spread. A tag that has moved less than this without the others has no gain of its own


def doubts_about(checked: CheckedModel, moved: Ints, readings: Floats) -> Iterator[str]:
    """`moved` are the tags that the moves change, and `readings` has all tags' after them."""
    reference, (low, high) = checked.reference, checked.watch.bounds
    known = [tag for tag in moved.tolist() if tag < len(low)]
    if not checked.reads[known].any():
        yield "the model has learnt no effect of the tags that were moved"
    for tag in known:
        name, weights = checked.tags[tag].name, np.abs(reference.weights[tag])
        if not low[tag] <= readings[tag] <= high[tag]:
            yield f"the move takes {name} outside what the model has seen"
        follows = reference.checked[tag] and reference.unexplained[tag] < _ALONE and weights.any()
        if follows and (twin := int(reference.neighbours[tag, weights.argmax()])) not in known:
            yield f"the gain of {name} cannot be told from that of {checked.tags[twin].name}"
