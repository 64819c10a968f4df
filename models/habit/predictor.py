"""`habit` as a predictor: it holds a user's arrays, and hands them to the compiled steps."""

from itertools import count
from math import nan
from typing import Annotated

import numpy as np
from msgspec import Meta
from xxhash import xxh32_intdigest

from nextpick.models.habit import steps
from nextpick.models.habit.features.past import FIELDS, MARGIN, SPAN, WINDOW, Present
from nextpick.models.habit.network import NETWORK, OF_HIDDEN, WORK
from nextpick.models.habit.prior import prior_for
from nextpick.models.habit.reasons import reasons
from nextpick.models.habit.simd import WIDTH, Array, aligned
from nextpick.models.habit.state import AHEAD, NOW, USER
from nextpick.models.jit import pinned
from nextpick.models.predictor import Context, Moment, Parameters, Predictor, Ranking
from nextpick.models.user.items import Items
from nextpick.schemas.errors import NextpickError

FORMAT = b"\1"

_WORK = aligned(WORK)  # Shared by all users. Compiled code holds the interpreter's lock.
_NO_PRESENT = (0.0, 0.0, nan, nan, 0, 0)
_stamps = count(1)

_STATE = np.empty(0, USER), np.empty((0, 0), np.uint16), np.empty((0, 0), np.float32), 0
_rank = pinned(steps.rank, np.empty(0, NETWORK), _WORK, *_STATE, _NO_PRESENT, NOW, 0)
_learn = pinned(steps.learn, np.empty(0, NETWORK), _WORK, *_STATE, _NO_PRESENT, 0, 0, 0.0, 0.0)


class HabitParameters(Parameters, frozen=True):
    prior: str = ""  # A file from `nextpick train`. Empty means the shipped one for the domain.
    adaptation: Annotated[float, Meta(ge=0, le=10)] = 1.0  # Scales each user's learning steps.


def present_of(at: Context) -> Present:
    return (
        float(at.time),
        float(at.local),
        nan if at.latitude is None else float(at.latitude),
        nan if at.longitude is None else float(at.longitude),
        1 + xxh32_intdigest(at.wifi.encode()) % (SPAN - 1) if at.wifi else 0,
        1 + xxh32_intdigest(at.cell.encode()) % (SPAN - 1) if at.cell else 0,
    )


class Habit(Predictor[HabitParameters]):
    """Stored, it is `FORMAT`, the user record, the traits and the events of the past."""

    parameters = HabitParameters

    def __init__(self, params: HabitParameters, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self._nets, self._prior = prior_for(params.prior, domain)
        self._user = np.array([(self._prior, 0, 0, 1, 0, 0)], USER)
        self._traits = np.zeros((1, WIDTH), np.float32)
        self._past = np.zeros((FIELDS, WIDTH + MARGIN), np.uint16)
        self._count, self._room, self._stamp = 0, WIDTH, next(_stamps)

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        present, when = (present_of(context), NOW) if moment == "now" else (_NO_PRESENT, AHEAD)
        slots, scores, chances = _rank(
            self._nets, _WORK, self._user, self._past, self._traits, self._stamp,
            present, when, limit,
        )  # fmt: skip
        if limit > len(slots) < len(self.items.recent):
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
        if WINDOW > self._count == self._room:
            self._hold(self._events())
        self._count = _learn(
            self._nets, _WORK, self._user, self._past, self._traits, self._stamp,
            present_of(context), slot + 1, kind, -1.0 if duration is None else float(duration),
            self.params.adaptation,
        )  # fmt: skip
        self._stamp = next(_stamps)

    def drop(self, slot: int) -> None:
        if slot + 1 < len(self._traits):
            self._count = steps.drop(self._user, self._past, self._traits, slot + 1)
            self._stamp = next(_stamps)

    def save(self) -> bytes:
        return b"".join((FORMAT, self._user.tobytes(), self._traits.data, self._events().tobytes()))

    def load(self, state: bytes) -> None:
        if state[:1] != FORMAT:
            raise NextpickError("habit's stored state is from another release: upgrade nextpick")
        traits_at = 1 + USER.itemsize
        self._user = user = np.frombuffer(bytearray(state[1:traits_at]), USER)
        prior, _, self._count, rows, *_ = user.item()
        self._traits = np.ndarray((rows, WIDTH), np.float32, state, traits_at).copy()
        events_at = traits_at + self._traits.nbytes
        self._hold(np.ndarray((FIELDS, self._count), np.uint16, state, events_at))
        self._stamp = next(_stamps)
        if prior != self._prior:
            # Inputs mean the same under every prior, but hidden units do not.
            user["change"][:, :, OF_HIDDEN:] = 0
            user["prior"], user["seen"] = self._prior, 0

    def explain(self, context: Context, slots: list[int]) -> list[list[str]]:
        present, traits = present_of(context), self._traits

        def look(nets: Array, user: Array) -> Array:
            _rank(nets, _WORK, user, self._past, traits, next(_stamps), present, NOW, 1)
            return _WORK[0]

        pause = context.time - self._user["clock"].item()
        return reasons(look, self._nets, self._user, traits, pause, [slot + 1 for slot in slots])

    def _events(self) -> Array:
        return self._past[:, 1 : self._count + 1]

    def _hold(self, events: Array) -> None:
        """Put the events in a new `past` that has room for more, unless the window is full."""
        self._room = min((self._count * 5 // 4 // WIDTH + 1) * WIDTH, WINDOW)
        self._past = np.zeros((FIELDS, self._room + MARGIN), np.uint16)
        self._events()[:] = events
