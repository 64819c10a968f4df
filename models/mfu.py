"""Most frequently used."""

from models.mru import MostRecentlyUsed
from models.predictor import Context, Moment, Ranking
from models.scoring import best


class MostFrequentlyUsed(MostRecentlyUsed):
    """`items` counts the events anyway, so this model has no state either."""

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        return best(self.items, self.items.counts, limit)
