"""Where compiled code works and leaves its answers. All users of a thread share one."""

import threading
from functools import cache

from nextpick.models.habit.network import WORK
from nextpick.models.habit.simd import aligned
from nextpick.schemas import limits

LIST_BYTES = limits.LIST_LENGTH * (6 * limits.ID_LENGTH + 100)  # The longest list, as JSON.
_OUT_BYTES = LIST_BYTES + 2**18  # And a head.


class Workspace:
    """The record's answers are also views that are made once, as making one takes longest."""

    def __init__(self) -> None:
        self.works, self.out = aligned(WORK), bytearray(_OUT_BYTES)
        self.written, work = memoryview(self.out), self.works[0]
        self.listed, self.placed = self.works["listed"].data, self.works["placed"].data
        columns = [work[f"listed_{name}"] for name in ("slots", "scores", "probabilities")]
        self.ranking = cache(lambda length: [column[:length] for column in columns])
        self.places, self.confidences = work["places"].data, work["confidences"].data


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.space = Workspace()


of_thread = _OfThread()
