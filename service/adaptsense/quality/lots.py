"""What the checks do otherwise in a batch process."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adaptsense.domain.data import Floats, Rows, Tag
from adaptsense.domain.lots import LotTag, first_rows
from adaptsense.quality.calibration import OLD_FAULTS, Range
from adaptsense.quality.reference import Reference
from adaptsense.quality.screened import Fault, Screened

_MARGIN = 1.3  # on the largest sizes that ordinary lots show


def ordinary_ranges(rows: Rows) -> list[Range]:
    """By tag, what ordinary lots pass through. The lab may never sample while a feed is still off."""
    if not len(rows := rows[rows.running]):
        return [None] * rows.x.shape[1]
    lows, highs = (sign * _in_several_lots(sign * rows.x, rows) for sign in (-1, 1))
    return [
        (low, high) if low <= high else None for low, high in zip(lows.tolist(), highs.tolist(), strict=True)
    ]


def _in_several_lots(values: Floats, rows: Rows) -> Floats:
    """By column, the greatest value that so many lots reach that it cannot be a fault."""
    assert rows.starts is not None
    firsts = np.append(0, np.flatnonzero(np.diff(rows.starts)) + 1)
    by_lot = -np.sort(-np.fmax.reduceat(values, firsts), axis=0)  # the missing ones last
    return by_lot[min(max(OLD_FAULTS, len(by_lot) // 10), len(by_lot) // 2)]


def allowing_for_recipe(reference: Reference, rows: Rows) -> Reference:
    """What happens once in every lot, as when a feed starts, is rare among rows, and yet it is no fault."""
    if rows.starts is None or len(rows) < 2:
        return reference
    z = reference.standard(rows.x)
    sound = rows.running & ~np.isnan(z[:, reference.checked & ~reference.gappy]).any(axis=1)
    z, (now, earlier) = np.nan_to_num(z), reference.to_surprises
    follows = sound[1:] & sound[:-1] & (rows.starts[1:] == rows.starts[:-1])
    surprises = np.vstack([0 * z[:1], (z[1:] @ now + z[:-1] @ earlier) * follows[:, None]])
    at_starts = z @ reference.to_residuals * (sound & first_rows(rows))[:, None]
    return replace(
        reference,
        jump_limit=np.maximum(reference.jump_limit, _MARGIN * _in_several_lots(np.abs(surprises), rows)),
        residual_limit=np.maximum(
            reference.residual_limit, _MARGIN * _in_several_lots(np.abs(at_starts), rows)
        ),
    )


def with_doubted_totals(
    tags: Sequence[Tag], carried: Floats | None, raw: Floats, screened: Screened
) -> tuple[Floats, Screened]:
    """Totals are made of the `raw` readings, so a doubt about one stays in them for the rest of the lot.

    `carried` has the age of the row before these and, in each total's place, what that may be short of. A
    stream resumes without it: what went wrong before the latest lab result is in the lot's bias.
    """
    known = screened.faults.shape[1]
    totals = np.array([at for at, tag in enumerate(tags[:known]) if isinstance(tag, LotTag) and tag.of], int)
    own, ages = totals - 1, np.nan_to_num(raw[:, 0])  # each total follows its tag
    carried = np.append(ages[0], np.zeros(known - 1)) if carried is None else carried
    faults = screened.faults[:, own]
    # A stand-in is off from the reading by their difference. For a missing one, only its spread is known.
    lost = np.where(np.isnan(raw[:, own]), screened.errors[:, own], screened.rows.x[:, own] - raw[:, own])
    doubts = np.where(faults >= Fault.FAR, lost, lost + screened.errors[:, own])
    parts = np.nan_to_num(doubts) * ((faults >= Fault.SHIFTED) & (faults != Fault.RESTING))
    parts *= np.maximum(np.diff(ages, prepend=carried[0]), 0)[:, None]
    begins = first_rows(screened.rows)
    parts[0] += 0 if begins[0] else carried[totals]
    sums = np.concatenate([lot.cumsum(axis=0) for lot in np.split(parts, np.flatnonzero(begins))])
    carried = carried.copy()
    carried[0], carried[totals] = ages[-1], sums[-1]
    if not sums.any():
        return carried, screened
    faults, errors = screened.faults.copy(), screened.errors.copy()
    doubted = (sums != 0) & (faults[:, totals] <= Fault.OUTSIDE)
    faults[:, totals] = np.where(doubted, Fault.DISAGREES, faults[:, totals])
    errors[:, totals] = np.where(doubted, sums, errors[:, totals])
    return carried, replace(screened, faults=faults, errors=errors)
