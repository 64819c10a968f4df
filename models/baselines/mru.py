"""Most recently used."""

from nextpick.models.predictor import Context, Moment, Parameters, Predictor, Ranking


class MostRecentlyUsed(Predictor[Parameters]):
    """The order that `items` keeps anyway, so this model has no state. Scores count down."""

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        slots = self.items.recent[:limit]
        return tuple.__new__(Ranking, (slots, range(0, -len(slots), -1), None))  # Every event asks.

    def learn(self, slot: int, kind: int, duration: float | None, context: Context) -> None:
        pass

    def drop(self, slot: int) -> None:
        pass

    def save(self) -> bytes:
        return b""

    def load(self, state: bytes) -> None:
        pass
