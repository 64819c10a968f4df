"""The interface of every model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

from nextpick.models.user.items import Items

# A list for `now` is used at once. One for `ahead` is shown at some unknown later time.
Moment = Literal["now", "ahead"]

# The kinds of event. Usage and outgoing calls are selections.
SELECTED, INCOMING, MISSED = 0, 1, 2


class Context(Struct, array_like=True, gc=False):
    """When and where.

    `time` is in epoch seconds, and runs backwards only for `learn_late`. `local` is the
    user's wall clock, in seconds since their 1970-01-01 00:00.
    """

    time: float
    local: float
    latitude: float | None = None
    longitude: float | None = None
    wifi: str | None = None
    cell: str | None = None
    signals: dict[str, str] | None = None  # The caller's own `context`, in order of name.

    @property
    def hour(self) -> int:
        return int(self.local // 3600 % 24)

    @property
    def weekday(self) -> int:
        """Monday is 0."""
        return int((self.local // 86_400 + 3) % 7)


class Ranking(NamedTuple):
    """Slots, best first, and the finite score and the probability of each."""

    slots: list[int]
    scores: Sequence[float]
    probabilities: Sequence[float] | None = None


class Parameters(Struct, frozen=True, forbid_unknown_fields=True):
    """A model's parameters. A subclass declares each one with its default and bounds."""


P = TypeVar("P", bound=Parameters)


class Predictor(ABC, Generic[P]):
    """One user's model in one domain. It is deterministic, and its state is bounded.

    `items` belongs to the caller. It can hold items that this predictor never learned from,
    such as those of late events.
    """

    parameters: ClassVar[type[Parameters]] = Parameters

    def __init__(self, params: P, domain: str, items: Items) -> None:
        self.params = params
        self.items = items

    @classmethod
    def version(cls, params: P, domain: str) -> str:
        """Names the weights that the model starts from, if it has any. A change rebuilds users."""
        return ""

    @abstractmethod
    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        """The best `limit` of `items.recent`, the more recent first on ties. Changes nothing.

        At `ahead`, `context` is that of the last event.
        """

    @abstractmethod
    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        """Take in one event. `items` has the slot already, and counts the event afterwards."""

    def learn_late(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        """Take in an event from before the latest one, as well as can be done cheaply.

        It must not count as the latest. A later rebuild learns it in its place, with `learn`.
        """
        return

    @abstractmethod
    def drop(self, slot: int) -> None:
        """Erase all that is known of an item. Its slot may go to another."""

    @abstractmethod
    def save(self) -> bytes:
        """Equal states give equal bytes."""

    @abstractmethod
    def load(self, state: bytes) -> None:
        """Continue from `save`, which may have run under other parameters."""

    def explain(self, context: Context, slots: list[int]) -> list[list[str]] | None:
        """The main reasons for each item at `now`, in plain words, if the model can give them."""
        return None
