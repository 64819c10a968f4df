"""Where compiled code works and leaves its answers. All users of a thread share one."""

import threading

from nextpick.models.habit.network import WORK
from nextpick.models.habit.simd import aligned
from nextpick.schemas import limits

LIST_BYTES = limits.LIST_LENGTH * (6 * limits.ID_LENGTH + 100)  # The longest list, as JSON.
_OUT_BYTES = LIST_BYTES + 2**18  # And a head.


class Workspace:
    """The record's answers are also views, which Python reads faster than numpy's."""

    def __init__(self) -> None:
        self.works, self.out = aligned(WORK), bytearray(_OUT_BYTES)
        self.written, work = memoryview(self.out), self.works[0]
        self.listed, self.placed = self.works["listed"].data, self.works["placed"].data
        self.slots, self.scores = work["listed_slots"].data, work["listed_scores"].data
        self.probabilities = work["listed_probabilities"].data
        self.places, self.confidences = work["places"].data, work["confidences"].data


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.space = Workspace()


of_thread = _OfThread()
