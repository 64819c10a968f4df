"""`habit` as a predictor: it holds a user's arrays, and hands them to the compiled steps."""

import struct
from itertools import count
from math import nan
from typing import Annotated

import numpy as np
from msgspec import Meta
from xxhash import xxh32_intdigest

from models.habit import steps
from models.habit.lanes import WIDTH
from models.habit.network import READOUT, WORK, aligned
from models.habit.past import FIELDS, MARGIN, SPAN, WINDOW, Array, Present
from models.habit.prior import prior_for
from models.items import Items
from models.predictor import Context, Moment, Parameters, Predictor, Ranking
from schemas.errors import NextpickError

FORMAT = 1

_HEADER = struct.Struct("<HHH")  # Format, events and rows.
_OWN = (2, READOUT, WIDTH)
_WORK = aligned(WORK)
_stamps = count(1)


class HabitParameters(Parameters, frozen=True):
    prior: str = ""  # A file from `nextpick train`. Empty means the shipped one for the domain.
    rate: Annotated[float, Meta(ge=0, le=1)] = 0.005  # Of each user's adaptation.


def present_of(context: Context) -> Present:
    latitude, longitude, wifi, cell = (
        context.latitude,
        context.longitude,
        context.wifi,
        context.cell,
    )
    return (
        float(context.time),
        float(context.local),
        nan if latitude is None else float(latitude),
        nan if longitude is None else float(longitude),
        1 + xxh32_intdigest(wifi.encode()) % (SPAN - 1) if wifi else 0,
        1 + xxh32_intdigest(cell.encode()) % (SPAN - 1) if cell else 0,
    )


def _window(events: Array) -> Array:
    """A `past` that holds these events and has room for more, unless it is full."""
    held = events.shape[1]
    room = min((held * 5 // 4 // WIDTH + 1) * WIDTH, WINDOW)
    past = np.zeros((FIELDS, room + MARGIN), np.uint16)
    past[:, 1 : held + 1] = events
    return past


class Habit(Predictor[HabitParameters]):
    parameters = HabitParameters

    def __init__(self, params: HabitParameters, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self._nets = prior_for(params.prior, domain)
        self._own = np.zeros(_OWN, np.float32)
        self._past = np.zeros((FIELDS, WIDTH + MARGIN), np.uint16)
        self._traits = np.zeros((1, WIDTH), np.float32)
        self._count, self._stamp = 0, next(_stamps)

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        slots, scores, chances = steps.rank(
            self._nets, _WORK, self._own, self._past, self._count, self._traits, self._stamp,
            present_of(context), steps.NOW if moment == "now" else steps.AHEAD, limit,
        )  # fmt: skip
        if len(slots) < limit and len(slots) < len(self.items.recent):
            known = set(slots)
            unlearned = [s for s in self.items.recent if s not in known][: limit - len(slots)]
            slots += unlearned
            scores += [round(min(scores, default=0.0) - 1, 5)] * len(unlearned)
            chances += [0.0] * len(unlearned)
        return Ranking(slots, scores, chances)

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        if slot + 1 >= len(self._traits):
            more = np.zeros((slot + 2 - len(self._traits), WIDTH), np.float32)
            self._traits = np.concatenate((self._traits, more))
        if self._count < WINDOW and self._count + MARGIN == self._past.shape[1]:
            self._past = _window(self._past[:, 1 : self._count + 1])
        self._count = steps.learn(
            self._nets, _WORK, self._own, self._past, self._count, self._traits, self._stamp,
            present_of(context), slot + 1, kind, -1.0 if duration is None else float(duration),
            self.params.rate,
        )  # fmt: skip
        self._stamp = next(_stamps)

    def drop(self, slot: int) -> None:
        if slot + 1 < len(self._traits):
            self._count = steps.drop(self._past, self._count, self._traits, slot + 1)
            self._stamp = next(_stamps)

    def save(self) -> bytes:
        header = _HEADER.pack(FORMAT, self._count, len(self._traits))
        events = self._past[:, 1 : self._count + 1]
        return b"".join((header, self._own.tobytes(), self._traits.tobytes(), events.tobytes()))

    def load(self, state: bytes) -> None:
        version, self._count, rows = _HEADER.unpack_from(state)
        if version > FORMAT:
            raise NextpickError("habit's stored state is from a later release: upgrade nextpick")
        at = _HEADER.size
        self._own = np.ndarray(_OWN, np.float32, state, at).copy()
        at += self._own.nbytes
        self._traits = np.ndarray((rows, WIDTH), np.float32, state, at).copy()
        at += self._traits.nbytes
        self._past = _window(np.ndarray((FIELDS, self._count), np.uint16, state, at))
        self._stamp = next(_stamps)
