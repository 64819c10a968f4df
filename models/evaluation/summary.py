"""Each model's scores, with bootstrap intervals over users."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextpick.models.evaluation.outcomes import MRR, Outcomes, named_measures
from nextpick.models.evaluation.plan import Plan
from nextpick.models.registry import BASELINE

EARLY = 100
_BOUNDS = (2.5, 97.5)
_DRAWS_AT_ONCE = 2**21

Interval = tuple[float, float]


class Estimate(NamedTuple):
    """A mean over users and its difference from mru. One user gives no intervals."""

    mean: float
    interval: Interval | None
    difference: float
    difference_interval: Interval | None
    users_above: float


@dataclass
class Summary:
    estimates: dict[str, Estimate]
    early_mrr: float
    calibration_error: float | None


def summarise(outcomes: Outcomes, plan: Plan) -> dict[str, Summary]:
    """By label. All scores share their samples of users, so the differences are paired."""
    measures, labels = named_measures(plan.lengths), list(outcomes.positions)
    scores = np.empty((len(labels), len(measures), len(outcomes.users)))
    for row, label in enumerate(labels):
        scores[row] = [outcomes.by_user(label, measure) for measure in measures.values()]
    samples = resampled_means(scores, plan.settings.resamples, plan.settings.seed)
    base, several = labels.index(BASELINE), len(outcomes.users) > 1

    def estimate(row: int, column: int) -> Estimate:
        gains = scores[row, column] - scores[base, column]
        return Estimate(
            float(scores[row, column].mean()),
            _interval(samples[row, column]) if several else None,
            float(gains.mean()),
            _interval(samples[row, column] - samples[base, column]) if several else None,
            float((gains > 1e-12).mean()),
        )

    early = outcomes.where(outcomes.order() < EARLY)
    return {
        label: Summary(
            {name: estimate(row, column) for column, name in enumerate(measures)},
            early.mean(label, measures[MRR]),
            outcomes.calibration_error(label),
        )
        for row, label in enumerate(labels)
    }


def resampled_means(scores: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """Replace the last axis, the users, with the means of samples drawn with replacement."""
    users, generator = scores.shape[-1], np.random.default_rng(seed)
    rows, at_once, means = scores.reshape(-1, users), max(1, _DRAWS_AT_ONCE // users), []
    for done in range(0, resamples, at_once):
        count = min(at_once, resamples - done)
        draws = generator.integers(users, size=(count, users)) + np.arange(count)[:, None] * users
        times_drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(count, users)
        means.append(rows @ times_drawn.T.astype(float) / users)
    return np.hstack(means).reshape(*scores.shape[:-1], resamples)


def _interval(samples: np.ndarray) -> Interval:
    low, high = np.percentile(samples, _BOUNDS).tolist()
    return low, high
