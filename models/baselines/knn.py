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
from nextpick.models.baselines.scoring import best
from nextpick.models.jit import entry
from nextpick.models.predictor import Context, Moment, Ranking
from nextpick.models.user.items import Items

# A past selection: its context values, then its slot.
_FIELDS = VALUES_PER_EVENT + 1
_CASE = struct.Struct(f"<{_FIELDS}i")


class Neighbourhood(Grid, frozen=True):
    k: Annotated[int, Meta(ge=1, le=100_000)] = 40
    history: Annotated[int, Meta(ge=1, le=100_000)] = 5000


@entry
def _votes(cases: np.ndarray, values: tuple[int, ...], k: int, slots: int) -> np.ndarray:
    shared = np.zeros(len(cases), np.uint8)
    for at in range(len(cases)):
        for kind in range(VALUES_PER_EVENT):
            shared[at] += (cases[at, kind] == values[kind]) & (values[kind] != ABSENT)
    # Fill the k seats from the most alike down, then hand out each level's seats newest first.
    seats = np.bincount(shared, minlength=VALUES_PER_EVENT + 1)
    for level in range(VALUES_PER_EVENT, -1, -1):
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

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        values = tuple(self.values(context))
        votes = _votes(self._cases(), values, self.params.k, len(self.items.names))
        return best(self.items, votes.tolist(), limit)

    def train(self, slot: int, values: list[int]) -> None:
        self._packed += _CASE.pack(*values, slot)
        del self._packed[: -self.params.history * _CASE.size]

    def erase(self, slot: int) -> None:
        cases = self._cases()
        cases = cases[cases[:, VALUES_PER_EVENT] != slot]
        for value in values_naming(slot):
            cases[cases == value] = ABSENT
        self._packed = bytearray(cases.tobytes())

    def pack(self) -> bytes:
        return bytes(self._packed)

    def unpack(self, packed: bytes) -> None:
        self._packed = bytearray(packed[-self.params.history * _CASE.size :])

    def _cases(self) -> np.ndarray:
        return np.frombuffer(self._packed, "<i4").reshape(-1, _FIELDS)
