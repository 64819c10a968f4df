"""Which model to serve, and how surely it beats the baseline."""

from dataclasses import dataclass

import numpy as np

from nextpick.models.evaluation.outcomes import Outcomes
from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.summary import DRAWS_AT_ONCE
from nextpick.models.measures import reciprocal_rank

FEWEST_USERS = 10  # Fewer are too few to test on, so stretches of their selections stand in.
_STRETCHES = 20
_SURE = 0.05


@dataclass(frozen=True)
class Verdict:
    """`best` has the highest MRR, and `serve` is the baseline unless `best` surely beats it.

    `p_value` is how often chance alone gives any of the models tried such a lead. It speaks of
    users like these if `across_users`, and otherwise only of these very users.
    """

    serve: str
    best: str
    runner_up: str | None
    baseline: str
    gain: float
    p_value: float | None
    across_users: bool


def verdict(scored: Outcomes, plan: Plan) -> Verdict:
    baseline, across_users = plan.baseline, len(scored.users) >= FEWEST_USERS
    rivals = [model for model in plan.models if model != baseline]
    means = {model: scored.mean(model, reciprocal_rank) for model in (baseline, *rivals)}
    best, *rest = sorted(means, key=means.__getitem__, reverse=True)
    p_value = None
    if best != baseline:
        parts = {model: _parts(scored, model, across_users) for model in means}
        gains = np.array([parts[model] - parts[baseline] for model in rivals])
        p_value = lead_by_chance(
            gains, rivals.index(best), plan.settings.resamples, plan.settings.seed
        )
    serve = best if p_value is not None and p_value <= _SURE else baseline
    gain = means[best] - means[baseline]
    return Verdict(serve, best, next(iter(rest), None), baseline, gain, p_value, across_users)


def lead_by_chance(gains: np.ndarray, leader: int, resamples: int, seed: int) -> float:
    """A one-sided sign-flip test of one row, against the largest statistic of all rows.

    A row is a model and a column an independent unit. Taking the largest allows for having
    picked the leader after seeing the scores (Westfall and Young's max-T).
    """
    gains = gains / np.maximum(np.linalg.norm(gains, axis=1, keepdims=True), 1e-12)
    units, generator = gains.shape[1], np.random.default_rng(seed)
    at_once, seen, as_large = max(1, DRAWS_AT_ONCE // units), gains[leader].sum() - 1e-9, 0
    for done in range(0, resamples, at_once):
        flipped = generator.integers(2, size=(units, min(at_once, resamples - done)), dtype=bool)
        sums = gains.sum(axis=1, keepdims=True) - 2 * gains @ flipped
        as_large += int((sums.max(axis=0) >= seen).sum())
    return (as_large + 1) / (resamples + 1)


def _parts(scored: Outcomes, model: str, across_users: bool) -> np.ndarray:
    """What each user, or each stretch of a user's selections, adds to the sum of users' MRRs."""
    if across_users:
        return scored.by_user(model, reciprocal_rank)
    sizes = scored.each(scored.sizes)
    first = scored.each(np.arange(len(scored.users))) * _STRETCHES
    stretches = first + scored.order() * _STRETCHES // sizes
    return np.bincount(stretches, scored.by_selection(model, reciprocal_rank) / sizes)
