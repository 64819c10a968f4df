"""A plain domain's pinned and hidden items, and what they do to its lists.

They are 16-bit numbers: how many are pinned, the slots of those in order, then the hidden slots.
"""

from array import array

import numpy as np

from nextpick.models.habit import steps as habit
from nextpick.models.habit.features.item_features import RANK
from nextpick.models.habit.network import ABSENT
from nextpick.models.habit.simd import Array, Record, array_at, shift
from nextpick.models.jit import inner
from nextpick.models.user import lists
from nextpick.models.user.domain import Domain


def marks_of(domain: Domain) -> bytes | None:
    """None while a control can lapse, or lists an item that the user has not had."""
    controls, time, slots = domain.controls, domain.last.time, domain.items.slots
    if not controls:
        return b""
    excluded = controls.excluded(time)
    pinned = [n for n in lists.chosen(controls, "pin", time, domain.has_calls) if n not in excluded]
    if controls.active("dismiss", time) or controls.active("add", time) or {*pinned} - slots.keys():
        return None
    hidden = sorted(slots[name] for name in excluded if name in slots)
    return array("h", [len(pinned), *map(slots.__getitem__, pinned), *hidden]).tobytes()


@inner
def open_marks(marks: Array) -> tuple[Array, Array]:
    """The pinned slots and the hidden ones."""
    numbers = array_at(marks, 0, (len(marks) // 2,), np.int16)
    end = 1 + numbers[0] if len(numbers) else 0
    return numbers[1:end], numbers[end:]


@inner
def is_among(slot: int, slots: Array) -> bool:
    for nth in range(len(slots)):  # noqa: SIM110 (Numba has no `any` for it.)
        if slots[nth] == slot:
            return True
    return False


@inner
def list_marked(items: Array, pinned: Array, hidden: Array, limit: int, work: Record) -> bool:
    """From habit's scores. Returns False if it has not learned of a pinned item."""
    for nth in range(len(hidden)):
        work.final_scores[hidden[nth] + 1] = ABSENT
    habit.list_best(items, limit + len(pinned), work)
    top, kept = work.listed_scores[0], 0
    for nth in range(work.listed):
        work.listed_slots[kept] = work.listed_slots[nth]
        work.listed_scores[kept] = work.listed_scores[nth]
        work.listed_probabilities[kept] = work.listed_probabilities[nth]
        kept += not is_among(work.listed_slots[nth], pinned)
    for place in range(len(pinned) - 1, -1, -1):
        row = pinned[place] + 1
        if row >= len(items) or not items[row].features[RANK]:
            return False
        shift(work.listed_slots, 0, limit)
        shift(work.listed_scores, 0, limit)
        shift(work.listed_probabilities, 0, limit)
        work.listed_slots[0], work.listed_scores[0] = row - 1, top + len(pinned) - place
        work.listed_probabilities[0] = habit.rounded_down(work.probabilities[row])
    work.listed = min(kept + len(pinned), limit)
    return True
