"""`habit` as a predictor. Steps wait until an answer is needed, and then take one compiled call."""

from collections.abc import Iterable
from itertools import count
from typing import Annotated

from msgspec import Meta
from xxhash import xxh3_64_hexdigest

from nextpick.models.habit import queue, steps
from nextpick.models.habit.network import MOST_PLACED
from nextpick.models.habit.prior import prior_for
from nextpick.models.habit.queue import bare_step, step
from nextpick.models.habit.reasons import reasons
from nextpick.models.habit.simd import Array, Record, aligned
from nextpick.models.habit.state import AHEAD, NOW, grow
from nextpick.models.habit.upgrade import upgraded
from nextpick.models.habit.weights import NETWORK
from nextpick.models.habit.workspace import Workspace, of_thread
from nextpick.models.jit import pinned
from nextpick.models.placing import RUN, Places, Placing
from nextpick.models.predictor import SELECTED, Context, Moment, Parameters, Ranking
from nextpick.models.user.entry import KINDS, Entry
from nextpick.models.user.items import Items
from nextpick.schemas import limits

_QUEUE_BYTES = (MOST_PLACED - RUN - 1) * queue.STEP.itemsize  # So all of their places fit.
_RANK_AHEAD = [bare_step(queue.RANK, limit, AHEAD) for limit in range(limits.ITEMS + 1)]
_stamps = count(1)

_WORKS = of_thread.space.works
_take_steps = pinned(steps.take, aligned(NETWORK, 0), _WORKS, bytearray(), 0, 0, b"", 0, 0.0)
pinned(steps.recount, _WORKS, bytearray())  # So that no old user waits for it to be compiled.


class HabitParameters(Parameters, frozen=True):
    prior: str = ""  # A file from `nextpick train`. Empty means the shipped one for the domain.
    adaptation: Annotated[float, Meta(ge=0, le=10)] = 1.0  # Scales each user's learning steps.


class Habit(Placing[HabitParameters]):
    parameters = HabitParameters

    def __init__(self, params: HabitParameters, domain: str, items: Items) -> None:
        self.params, self.items = params, items
        self._prior = prior = prior_for(params.prior, domain)
        self._state, self._stamp, self._queue = prior.blank, next(_stamps), b""
        self._next = 0  # The `option` of the next event's step.
        self._places: Places | None = None  # Where the answers to the queue's questions go.

    @classmethod
    def version(cls, params: HabitParameters, domain: str) -> str:
        return xxh3_64_hexdigest(prior_for(params.prior, domain).prefix)[:12]

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        limit = limit if limit < limits.ITEMS else limits.ITEMS
        space = self._take(
            step(context, context.local, context.signals, queue.RANK, limit, NOW)
            if moment == "now"
            else _RANK_AHEAD[limit]
        )
        slots, scores, probabilities = space.ranking(listed := space.listed[0])
        ranking = slots.tolist(), scores.tolist(), probabilities.tolist()
        if limit > listed < len(self.items.recent):
            self._add_unlearned(*ranking, limit)
        return tuple.__new__(Ranking, ranking)  # Twice as fast as a call.

    def _add_unlearned(
        self, slots: list[int], scores: list[float], probabilities: list[float], limit: int
    ) -> None:
        known = set(slots)
        unlearned = [slot for slot in self.items.recent if slot not in known][: limit - len(slots)]
        slots += unlearned
        scores += [round(min(scores, default=0.0) - 1, 5)] * len(unlearned)
        probabilities += [0.0] * len(unlearned)

    def place_next(self, moment: Moment, places: Places) -> None:
        self._places, self._next = places, queue.PLACE_NOW if moment == "now" else queue.PLACE_AHEAD

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        local, signals = context.local, context.signals
        self._queue += step(context, local, signals, kind, slot + 1, self._next, duration)
        self._next = 0
        if len(self._queue) > _QUEUE_BYTES:
            self._take(b"")

    def learn_run(self, events: Iterable[tuple[int, Entry, int]]) -> None:
        option, self._next, packed = self._next, 0, [self._queue]
        for slot, at, offset in events:
            kind, local = KINDS[at.direction], at.time + offset * 60
            placed = option if kind == SELECTED else 0
            packed.append(step(at, local, at.context, kind, slot + 1, placed, at.duration))
        self._queue = b"".join(packed)
        self.flush()

    def learn_late(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        self._next = queue.LATE
        self.learn(slot, kind, duration, context)

    def drop(self, slot: int) -> None:
        self._queue += bare_step(queue.DROP, slot + 1)

    def flush(self) -> None:
        if self._queue:
            self._take(b"")

    def save(self) -> bytes:
        self.flush()
        return bytes(self._state)

    def load(self, state: bytes) -> None:
        prior, works = self._prior, of_thread.space.works
        current = state.startswith(prior.prefix)
        self._state = bytearray(state) if current else upgraded(state, prior.checksum, works)
        self._stamp, self._queue = next(_stamps), b""

    def explain(self, context: Context, slots: list[int]) -> list[list[str]]:
        def look(nets: Array, state: bytearray, signals: dict[str, str]) -> Record:
            question = step(context, context.local, signals, queue.RANK, 1, NOW)
            _take_steps(nets, of_thread.space.works, state, 0, 0, question, 0, 0.0)
            return of_thread.space.works[0]

        self.flush()
        given = context.signals or {}
        codes = dict(zip(given, queue.signal_codes(given), strict=False))
        rows = [slot + 1 for slot in slots]
        return reasons(look, self._prior.nets, self._state, context, codes, rows)

    def _take(self, question: bytes) -> Workspace:
        space, waiting, at, pace = (
            of_thread.space,
            self._queue + question,
            0,
            self.params.adaptation,
        )
        after = next(_stamps) if self._queue else self._stamp
        while stop := _take_steps(
            self._prior.nets, space.works, self._state, self._stamp, after, waiting, at, pace
        ):
            at, shortage = divmod(stop, steps.SHORTAGES)
            self._state = self._state.copy()  # The blank one is shared.
            grow(self._state, shortage)
        self._stamp, self._queue = after, b""
        if self._places:
            self._places.positions.extend(space.places[: space.placed[0]])
            self._places.confidences.extend(space.confidences[: space.placed[0]])
            self._places, space.placed[0] = None, 0
        return space
