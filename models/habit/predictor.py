"""`habit` as a predictor: it holds a user's state, and hands it to the compiled steps."""

from itertools import count
from math import nan
from typing import Annotated

from msgspec import Meta
from xxhash import xxh3_64_hexdigest, xxh32_intdigest

from nextpick.models.habit import steps
from nextpick.models.habit.features.window import SPAN, Present
from nextpick.models.habit.network import WORK
from nextpick.models.habit.prior import prior_for
from nextpick.models.habit.reasons import reasons
from nextpick.models.habit.simd import Array, Record, aligned
from nextpick.models.habit.state import AHEAD, NOW, grown
from nextpick.models.habit.upgrade import upgraded
from nextpick.models.habit.weights import NETWORK
from nextpick.models.jit import pinned
from nextpick.models.predictor import Context, Moment, Parameters, Predictor, Ranking
from nextpick.models.user.items import Items
from nextpick.schemas import limits

_WORK = aligned(WORK)  # Shared by all users. Compiled code holds the interpreter's lock.
_GIVEN = _WORK["given"][0]
_NO_PRESENT = (0.0, 0.0, nan, nan, 0, 0)
_stamps = count(1)

_COMMON = aligned(NETWORK, 0), _WORK, bytearray(), 0, _NO_PRESENT, 0
_rank = pinned(steps.rank, *_COMMON, NOW, 0)
_learn = pinned(steps.learn, *_COMMON, 0, 0, 0.0, 0.0, False)
_drop = pinned(steps.drop, bytearray(), 0)
pinned(steps.recount, _WORK, bytearray())  # So that no old user waits for it to be compiled.


class HabitParameters(Parameters, frozen=True):
    prior: str = ""  # A file from `nextpick train`. Empty means the shipped one for the domain.
    adaptation: Annotated[float, Meta(ge=0, le=10)] = 1.0  # Scales each user's learning steps.


def _code(text: str) -> int:
    """Sixteen bits, and never 0."""
    return 1 + xxh32_intdigest(text.encode()) % (SPAN - 1)


def present_of(at: Context) -> Present:
    return (
        at.time,
        at.local,
        nan if at.latitude is None else at.latitude,
        nan if at.longitude is None else at.longitude,
        _code(at.wifi) if at.wifi else 0,
        _code(at.cell) if at.cell else 0,
    )


def _codes(signals: dict[str, str]) -> list[tuple[int, int]]:
    pairs = [(xxh32_intdigest(name.encode()) | 1, _code(value)) for name, value in signals.items()]
    return pairs[: limits.SIGNALS]


def _give(signals: dict[str, str]) -> int:
    """Put the caller's signals where the next step looks for them, and return their number."""
    codes = _codes(signals)
    _GIVEN[: len(codes)] = codes
    return len(codes)


class Habit(Predictor[HabitParameters]):
    parameters = HabitParameters

    def __init__(self, params: HabitParameters, domain: str, items: Items) -> None:
        self.params, self.items = params, items
        self._prior = prior = prior_for(params.prior, domain)
        self._state, self._stamp = prior.blank, next(_stamps)

    @classmethod
    def version(cls, params: HabitParameters, domain: str) -> str:
        return xxh3_64_hexdigest(prior_for(params.prior, domain).prefix)[:12]

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        if moment == "now":
            present, when = present_of(context), NOW
            given = _give(context.signals) if context.signals else 0
        else:
            present, when, given = _NO_PRESENT, AHEAD, 0
        nets = self._prior.nets
        lists = _rank(nets, _WORK, self._state, self._stamp, present, given, when, limit)
        if limit > len(lists[0]) < len(self.items.recent):
            self._add_unlearned(*lists, limit)
        return tuple.__new__(Ranking, lists)  # In half the time of `Ranking(*lists)`.

    def _add_unlearned(
        self, slots: list[int], scores: list[float], probabilities: list[float], limit: int
    ) -> None:
        known = set(slots)
        unlearned = [slot for slot in self.items.recent if slot not in known][: limit - len(slots)]
        slots += unlearned
        scores += [round(min(scores, default=0.0) - 1, 5)] * len(unlearned)
        probabilities += [0.0] * len(unlearned)

    def learn(
        self, slot: int, kind: int, duration: float | None, context: Context, late: bool = False
    ) -> None:
        signals = context.signals
        while shortage := _learn(
            self._prior.nets, _WORK, self._state, self._stamp,
            present_of(context), _give(signals) if signals else 0,
            slot + 1, kind, -1.0 if duration is None else duration, self.params.adaptation, late,
        ):  # fmt: skip
            self._state = grown(self._state, shortage)
        self._stamp = next(_stamps)

    def learn_late(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        self.learn(slot, kind, duration, context, late=True)

    def drop(self, slot: int) -> None:
        _drop(self._state, slot + 1)
        self._stamp = next(_stamps)

    def save(self) -> bytes:
        return bytes(self._state)

    def load(self, state: bytes) -> None:
        prior = self._prior
        current = state.startswith(prior.prefix)
        self._state = bytearray(state) if current else upgraded(state, prior.checksum, _WORK)
        self._stamp = next(_stamps)

    def explain(self, context: Context, slots: list[int]) -> list[list[str]]:
        present = present_of(context)

        def look(nets: Array, state: bytearray, signals: dict[str, str]) -> Record:
            given = _give(signals) if signals else 0
            _rank(nets, _WORK, state, next(_stamps), present, given, NOW, 1)
            return _WORK[0]

        codes = dict(zip(context.signals or (), _codes(context.signals or {}), strict=False))
        rows = [slot + 1 for slot in slots]
        return reasons(look, self._prior.nets, self._state, context, codes, rows)
