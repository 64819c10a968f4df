"""The items of one user and domain. Predictors know an item only by its slot."""

import struct
from array import array
from collections import Counter

import numpy as np

NO_SLOT = -1
_HALF_LIFE = 30 * 86_400

Packed = tuple[list[str], bytes, bytes, list[int]]


class Items:
    """`names`, `counts` and `times` are indexed by slot. A free slot has the name ""."""

    __slots__ = ("_slots", "counts", "names", "recent", "times")

    def __init__(self, packed: Packed | None = None) -> None:
        names, counts, times, recent = packed or ([], b"", b"", [])
        self.names = names
        self.counts = array("I", counts)
        self.times = array("d", times)
        self.recent = recent  # The candidates, most recent first.
        self._slots: dict[str, int] | None = None

    def pack(self) -> Packed:
        return self.names, self.counts.tobytes(), self.times.tobytes(), self.recent

    @property
    def slots(self) -> dict[str, int]:
        """By name. It is made on first use, so `find` is cheaper for one name."""
        if self._slots is None:
            self._slots = {name: slot for slot, name in enumerate(self.names) if name}
        return self._slots

    def find(self, name: str) -> int:
        if self._slots is not None or len(self.names) > 128:
            return self.slots.get(name, NO_SLOT)
        try:
            return self.names.index(name)
        except ValueError:
            return NO_SLOT

    def add(self, name: str) -> int:
        """Make `name` a candidate that has no event yet."""
        if len(self.recent) == len(self.names):
            slot = len(self.names)
            self.names.append(name)
            self.counts.append(0)
            self.times.append(0.0)
        else:
            slot = int(np.frombuffer(self.counts, np.uint32).argmin())
            self.names[slot] = name
        if self._slots is not None:
            self._slots[name] = slot
        self.recent.append(slot)
        return slot

    def touch(self, slot: int, time: float) -> None:
        """Count the latest event."""
        self.counts[slot] += 1
        self.times[slot] = time
        self.recent.remove(slot)
        self.recent.insert(0, slot)

    def touch_all(self, slots: list[int], times: list[float]) -> None:
        """As `touch` for each."""
        latest = dict(zip(slots, times, strict=True))
        for slot, count in Counter(slots).items():
            self.counts[slot] += count
            self.times[slot] = latest[slot]
        self.recent[:] = dict.fromkeys(slots[::-1] + self.recent)

    def touch_late(self, slot: int, time: float) -> None:
        self.counts[slot] += 1
        if time > self.times[slot]:
            self.times[slot] = time
            self.recent.sort(key=self.times.__getitem__, reverse=True)

    def drop(self, slot: int) -> None:
        self.slots.pop(self.names[slot])
        self.names[slot], self.counts[slot], self.times[slot] = "", 0, 0.0
        self.recent.remove(slot)

    def least_useful(self) -> int:
        """Of the less recent half, the item whose count, halved for each idle month, is least."""
        times, counts = np.frombuffer(self.times), np.frombuffer(self.counts, np.uint32)
        half = self.recent[: len(self.recent) // 2 - 1 : -1]
        older = np.frombuffer(struct.pack(f"{len(half)}n", *half), np.intp)  # `np.array` is slow.
        return int(older[np.argmin(np.log2(counts[older]) + times[older] / _HALF_LIFE)])
