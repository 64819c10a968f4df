"""The app paper's context, and what the three models that use it share.

A context value, such as "hour 9", "Wi-Fi HOME" or "headphones true", is a 31-bit number, so no
name is kept.
"""

from abc import abstractmethod
from typing import Annotated, TypeVar

from msgspec import Meta, msgpack
from xxhash import xxh32_intdigest

from nextpick.models.baselines.scoring import padded
from nextpick.models.predictor import SELECTED, Context, Moment, Parameters, Predictor
from nextpick.models.user.items import NO_SLOT, Items

# Where each kind of value starts. `ALWAYS` holds at every event, and `ABSENT` is no value.
ABSENT, ALWAYS, QUARTER, HOUR, WEEKDAY, CLOCK_VALUES = -1, 0, 1, 5, 29, 36
LAST, SECOND_LAST, HASHED = 1 << 20, 2 << 20, 1 << 30
VALUES_PER_EVENT = 8  # The caller's signals follow these.


class Grid(Parameters, frozen=True):
    gps_degrees: Annotated[float, Meta(ge=1e-7, le=360)] = 0.01


G = TypeVar("G", bound=Grid)


def values_naming(slot: int) -> tuple[int, int]:
    return LAST + slot, SECOND_LAST + slot


def _hashed(description: str) -> int:
    return HASHED | xxh32_intdigest(description.encode()) % HASHED


class Contextual(Predictor[G]):
    """Trains on selections only. `trail` is the slots of the last three events of any kind."""

    def __init__(self, params: G, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self.trail, self._late_trail = [NO_SLOT] * 3, [NO_SLOT] * 3

    @abstractmethod
    def train(self, slot: int, values: list[int]) -> None:
        """Learn that `slot` was selected in this context."""

    @abstractmethod
    def erase(self, slot: int) -> None:
        """Forget an item, both as a choice and as context."""

    @abstractmethod
    def pack(self) -> list[bytes]:
        """All that `train` has learned."""

    @abstractmethod
    def unpack(self, parts: list[bytes]) -> None:
        """Continue from `pack`."""

    def values(self, context: Context, moment: Moment = "now") -> list[int]:
        """One value of each kind, `ABSENT` where it is unknown, and then the caller's signals.

        Signals describe one selection, so those of the last event say nothing `ahead`.
        """
        signals = context.signals.items() if context.signals and moment == "now" else ()
        hour, (last, second_last, _) = context.hour, self.trail
        square = ABSENT
        if context.latitude is not None and context.longitude is not None:
            size = self.params.gps_degrees
            square = _hashed(
                f"gps {round(context.latitude / size)} {round(context.longitude / size)}"
            )
        return [
            QUARTER + hour // 6,
            HOUR + hour,
            WEEKDAY + context.weekday,
            ABSENT if context.wifi is None else _hashed("wifi " + context.wifi),
            ABSENT if context.cell is None else _hashed("cell " + context.cell),
            square,
            ABSENT if last == NO_SLOT else LAST + last,
            ABSENT if second_last == NO_SLOT else SECOND_LAST + second_last,
            *(_hashed(f"signal {name!r} {value}") for name, value in signals),
        ]

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        if kind == SELECTED:
            self.train(slot, self.values(context))
        self.trail = [slot, *self.trail[:2]]

    def learn_late(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        """Late events tend to come in runs, so each is taken to follow the late one before it."""
        trail, self.trail = self.trail, self._late_trail
        self.learn(slot, kind, duration, context)
        self.trail, self._late_trail = trail, self.trail

    def drop(self, slot: int) -> None:
        self.erase(slot)
        for trail in (self.trail, self._late_trail):
            trail[:] = [NO_SLOT if held == slot else held for held in trail]

    def save(self) -> bytes:
        return msgpack.encode((self.trail + self._late_trail, *self.pack()))

    def load(self, state: bytes) -> None:
        trails, *parts = msgpack.decode(state)
        self.trail, self._late_trail = trails[:3], padded(trails[3:], 3, NO_SLOT)
        self.unpack(parts)
