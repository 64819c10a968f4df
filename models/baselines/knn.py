"""Nearest neighbours, from the app paper."""

import struct
from typing import Annotated

import numpy as np
from msgspec import Meta

from nextpick.models.baselines.contextual import (
    ABSENT,
    VALUES_PER_EVENT,
    Contextual,
    Grid,
    values_naming,
)
from nextpick.models.baselines.scoring import best, padded
from nextpick.models.jit import entry
from nextpick.models.predictor import Context, Moment, Ranking
from nextpick.models.user.items import Items
from nextpick.schemas import limits

# A past selection: its context values, then its slot.
_FIELDS = VALUES_PER_EVENT + 1
_CASE = struct.Struct(f"<{_FIELDS}i")
_SIGNALS = struct.Struct(f"<{limits.SIGNALS}i")  # Its signals' values, padded with 0.
_MOST_SHARED = VALUES_PER_EVENT + limits.SIGNALS


class Neighbourhood(Grid, frozen=True):
    k: Annotated[int, Meta(ge=1, le=100_000)] = 40
    history: Annotated[int, Meta(ge=1, le=100_000)] = 5000


@entry
def _votes(
    cases: np.ndarray, signals: np.ndarray, values: np.ndarray, k: int, slots: int
) -> np.ndarray:
    shared = np.zeros(len(cases), np.uint8)
    for at in range(len(cases)):
        for kind in range(VALUES_PER_EVENT):
            shared[at] += (cases[at, kind] == values[kind]) & (values[kind] != ABSENT)
    for value in values[VALUES_PER_EVENT:]:
        for at in range(len(signals)):
            for nth in range(limits.SIGNALS):
                if signals[at, nth] == value:
                    shared[at] += 1
                    break
    # Fill the k seats from the most alike down, then hand out each level's seats newest first.
    seats = np.bincount(shared, minlength=_MOST_SHARED + 1)
    for level in range(_MOST_SHARED, -1, -1):
        seats[level] = min(seats[level], k)
        k -= seats[level]
    votes = np.zeros(slots)
    for at in range(len(cases) - 1, -1, -1):
        if seats[shared[at]]:
            seats[shared[at]] -= 1
            votes[cases[at, VALUES_PER_EVENT]] += shared[at]
    return votes


class NearestNeighbours(Contextual[Neighbourhood]):
    """Of the latest `history` selections, the `k` that share most context values vote."""

    parameters = Neighbourhood

    def __init__(self, params: Neighbourhood, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self._packed = bytearray()
        self._signals = bytearray()  # Empty until a case has one. Then there is a row for each.

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        values = np.array(self.values(context, moment), np.int32)
        votes = _votes(*self._cases(), values, self.params.k, len(self.items.names))
        return best(self.items, votes.tolist(), limit)

    def train(self, slot: int, values: list[int]) -> None:
        signals = values[VALUES_PER_EVENT:]
        if signals and not self._signals:
            self._signals += bytes(len(self._packed) // _CASE.size * _SIGNALS.size)
        if signals or self._signals:
            self._signals += _SIGNALS.pack(*padded(signals, limits.SIGNALS, 0))
        self._packed += _CASE.pack(*values[:VALUES_PER_EVENT], slot)
        self._trim()

    def erase(self, slot: int) -> None:
        cases, signals = self._cases()
        kept = cases[:, VALUES_PER_EVENT] != slot
        cases = cases[kept]
        for value in values_naming(slot):
            cases[cases == value] = ABSENT
        self._packed = bytearray(cases.tobytes())
        self._signals = bytearray(signals[kept[: len(signals)]].tobytes())

    def pack(self) -> list[bytes]:
        return [bytes(self._packed), bytes(self._signals)]

    def unpack(self, parts: list[bytes]) -> None:
        self._packed, self._signals = map(bytearray, padded(parts, 2, b""))
        self._trim()

    def _trim(self) -> None:
        del self._packed[: -self.params.history * _CASE.size]
        del self._signals[: -self.params.history * _SIGNALS.size]

    def _cases(self) -> tuple[np.ndarray, np.ndarray]:
        cases, signals = (np.frombuffer(each, "<i4") for each in (self._packed, self._signals))
        return cases.reshape(-1, _FIELDS), signals.reshape(-1, limits.SIGNALS)
