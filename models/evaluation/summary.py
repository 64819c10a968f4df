"""Each model's scores, with bootstrap intervals over users."""

from typing import NamedTuple

import numpy as np

from nextpick.models.evaluation.outcomes import MRR, Outcomes, named_measures
from nextpick.models.evaluation.plan import Plan

FIRST, EARLY = 5, 100  # Selections of a user who is quite new, and of one who is still settling.
DRAWS_AT_ONCE = 2**21
_BOUNDS = (2.5, 97.5)

Interval = tuple[float, float]


class Estimate(NamedTuple):
    """A mean over users. One user gives no interval."""

    mean: float
    interval: Interval | None


class Difference(NamedTuple):
    """The mean of each user's difference between two models, and the share who gain."""

    mean: float
    interval: Interval | None
    users_above: float


class Summary:
    """All scores share their samples of users, so the differences are paired."""

    def __init__(self, outcomes: Outcomes, plan: Plan) -> None:
        self.outcomes, self.measures = outcomes, named_measures(plan.lengths)
        keys = [(label, name) for label in outcomes.positions for name in self.measures]
        scores = np.array([outcomes.by_user(label, self.measures[name]) for label, name in keys])
        samples = resampled_means(scores, plan.settings.resamples, plan.settings.seed)
        self.by_user = dict(zip(keys, scores, strict=True))
        self._samples = dict(zip(keys, samples, strict=True))
        self._early = {n: outcomes.where(outcomes.order() < n) for n in (FIRST, EARLY)}

    def estimate(self, label: str, measure: str = MRR) -> Estimate:
        key = label, measure
        return Estimate(float(self.by_user[key].mean()), self._interval(self._samples[key]))

    def difference(self, label: str, other: str, measure: str = MRR) -> Difference:
        gains = self.by_user[label, measure] - self.by_user[other, measure]
        interval = self._interval(self._samples[label, measure] - self._samples[other, measure])
        return Difference(float(gains.mean()), interval, float((gains > 1e-12).mean()))

    def early_mrr(self, label: str, selections: int = EARLY) -> float:
        """Over each user's `FIRST` or `EARLY` selections."""
        return self._early[selections].mean(label, self.measures[MRR])

    def scores(self, label: str) -> dict[str, float | None]:
        """Every figure of one model, by the name it has in JSON and in Python."""
        return {
            **{name: self.estimate(label, name).mean for name in self.measures},
            **{f"mrr_first_{n}": self.early_mrr(label, n) for n in self._early},
            "calibration_error": self.outcomes.calibration_error(label),
        }

    def _interval(self, samples: np.ndarray) -> Interval | None:
        low, high = np.percentile(samples, _BOUNDS).tolist()
        return (low, high) if len(self.outcomes.users) > 1 else None


def resampled_means(scores: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """Replace the columns, the users, with the means of samples drawn with replacement."""
    users, generator = scores.shape[1], np.random.default_rng(seed)
    at_once, means = max(1, DRAWS_AT_ONCE // users), []
    for done in range(0, resamples, at_once):
        count = min(at_once, resamples - done)
        draws = generator.integers(users, size=(count, users)) + np.arange(count)[:, None] * users
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(count, users)
        means.append(scores @ times_drawn.T.astype(float) / users)
    return np.hstack(means)
