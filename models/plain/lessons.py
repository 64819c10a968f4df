"""The part of habit's state that is learned from the network's errors, and so needs its passes.

All the rest follows from the events alone. With a copy of this part, they are quick to take again.
"""

import numpy as np

from nextpick.models.habit.features.item_features import BIAS
from nextpick.models.habit.signals import SIGNAL
from nextpick.models.habit.simd import Array, array_at
from nextpick.models.habit.state import HEADER, User
from nextpick.models.jit import inner

_HEADER_WORDS = HEADER.itemsize // 4
_SIGNAL_WORDS = SIGNAL.fields["values"][1] // 4  # type: ignore[index]


@inner
def lessons_size(user: User) -> int:
    return int(4 * (_HEADER_WORDS + len(user.signals) * _SIGNAL_WORDS + len(user.items)))


@inner
def _move(held: Array, start: int, count: int, copy: Array, at: int, is_recall: bool) -> int:
    own, other = array_at(held, start, (count,), np.uint32), array_at(copy, at, (count,), np.uint32)
    source, target = (other, own) if is_recall else (own, other)
    for nth in range(count):
        target[nth] = source[nth]
    return at + 4 * count


@inner
def copy_lessons(user: User, copy: Array, is_recall: bool) -> None:
    """The header, what each signal has before its counts, and the biases: to `copy`, or back."""
    at = _move(user.headers, 0, _HEADER_WORDS, copy, 0, is_recall)
    for nth in range(len(user.signals)):
        at = _move(user.signals, nth, _SIGNAL_WORDS, copy, at, is_recall)
    for row in range(user.headers[0].rows):
        at = _move(user.items[row].features, BIAS, 1, copy, at, is_recall)
