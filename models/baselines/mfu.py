"""Most frequently used."""

from nextpick.models.baselines.mru import MostRecentlyUsed
from nextpick.models.baselines.scoring import best
from nextpick.models.predictor import Context, Moment, Ranking


class MostFrequentlyUsed(MostRecentlyUsed):
    """`items` counts the events anyway, so this model has no state either."""

    def rank(self, context: Context, moment: Moment, limit: int) -> Ranking:
        return best(self.items, self.items.counts, limit)
