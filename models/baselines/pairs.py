"""A number for each pair of context value and item, in bounded space."""

from collections import OrderedDict

import numpy as np
from msgspec import msgpack

from nextpick.models.baselines.contextual import ABSENT, ALWAYS, CLOCK_VALUES, values_naming
from nextpick.schemas import limits

MOST_PAIRS = 2**18
_STEP = 16  # The matrix grows by at least this many columns or rows.
_NUMBER = np.dtype("<f4")


class PairMatrix:
    """`numbers` has a row for each value and a column for each slot. All others count as zero.

    The clock's values own the first rows. Places, signals and previous items share the rest, at
    most `limits.PLACES`, and the one that was trained on longest ago makes way for a new one.
    """

    def __init__(self) -> None:
        self.numbers = np.zeros((CLOCK_VALUES, 0), _NUMBER)
        self._rows: OrderedDict[int, int] = OrderedDict()

    def find(self, values: list[int]) -> list[int]:
        """The row of `ALWAYS`, then those of the values that have one."""
        rows = self._rows
        return [ALWAYS] + [rows.get(v, v) for v in values if v in rows or ABSENT < v < CLOCK_VALUES]

    def claim(self, values: list[int], slots: int) -> list[int]:
        """As `find`, after making room for every value and for that many slots."""
        if slots > self.numbers.shape[1]:
            self._rebuild(slots + -slots % _STEP)
        for value in values:
            if value in self._rows:
                self._rows.move_to_end(value)
            elif value >= CLOCK_VALUES:
                self._rows[value] = self._blank_row()
        return self.find(values)

    def erase(self, slot: int) -> None:
        self.numbers[:, slot : slot + 1] = 0
        for value in values_naming(slot):
            self._rows.pop(value, None)
        self._rebuild(self.numbers.shape[1])

    def pack(self) -> bytes:
        return msgpack.encode((list(self._rows), self._used().tobytes()))

    def unpack(self, packed: bytes) -> None:
        values, numbers = msgpack.decode(packed, type=tuple[list[int], bytes])
        self._number(values)
        height = CLOCK_VALUES + len(values)
        self.numbers = np.frombuffer(numbers, _NUMBER).reshape(height, -1).copy()

    def _blank_row(self) -> int:
        row, (height, width) = CLOCK_VALUES + len(self._rows), self.numbers.shape
        if len(self._rows) >= _most_values(width):
            row = self._rows.popitem(last=False)[1]
            self.numbers[row] = 0
        elif row == height:
            more = min(max(_STEP, height // 4), _most_values(width) - len(self._rows))
            self.numbers = np.concatenate([self.numbers, np.zeros((more, width), _NUMBER)])
        return row

    def _rebuild(self, width: int) -> None:
        while len(self._rows) > _most_values(width):
            self._rows.popitem(last=False)
        used = self._used()
        self.numbers = np.zeros((len(used), width), _NUMBER)
        self.numbers[:, : used.shape[1]] = used
        self._number(list(self._rows))

    def _used(self) -> np.ndarray:
        return self.numbers[[*range(CLOCK_VALUES), *self._rows.values()]]

    def _number(self, values: list[int]) -> None:
        self._rows = OrderedDict((value, row) for row, value in enumerate(values, CLOCK_VALUES))


def _most_values(width: int) -> int:
    return min(limits.PLACES, MOST_PAIRS // max(width, 1) - CLOCK_VALUES)
