"""What the simple models share: each gives every slot a score, and the order follows."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from msgspec import Struct, msgpack

from nextpick.models.predictor import Context, Moment, P, Predictor, Ranking
from nextpick.models.user.items import Items

S = TypeVar("S", bound=Struct)
T = TypeVar("T")


def best(items: Items, scores: Sequence[float], limit: int) -> Ranking:
    """The candidates by `scores`, which is indexed by slot. Ties stay in recency order."""
    slots = sorted(items.recent, key=scores.__getitem__, reverse=True)[:limit]
    return Ranking(slots, [scores[slot] for slot in slots])


def padded(values: list[T], length: int, blank: T) -> list[T]:
    """`values`, or a longer copy if it is short of `length`."""
    return values if len(values) >= length else values + [blank] * (length - len(values))


class Scorer(Predictor[P], Generic[P, S]):
    """A model whose whole state is one struct, of type `empty`."""

    empty: type[S]

    def __init__(self, params: P, domain: str, items: Items) -> None:
        super().__init__(params, domain, items)
        self.state = self.empty()

    @abstractmethod
    def scores(self, context: Context) -> list[float]:
        """By slot. Slots past the end of the list score 0."""

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        return best(self.items, padded(self.scores(context), len(self.items.names), 0.0), limit)

    def save(self) -> bytes:
        return msgpack.encode(self.state)

    def load(self, state: bytes) -> None:
        self.state = msgpack.decode(state, type=self.empty)
