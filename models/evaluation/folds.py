"""Cross-validation by user: nobody is scored with a prior that was fitted on them."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from nextpick.models.evaluation.parallel import spread
from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.replay import Timeline
from nextpick.models.settings import Tuning
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event


def assign(users: list[Timeline], folds: int, seed: int) -> list[list[Timeline]]:
    """Deal users of similar length to different folds, at random. `users` is in order of length."""
    if folds > len(users):
        raise NextpickError(f"--cross-validate {folds} needs as many users; there are {len(users)}")
    shuffler = random.Random(seed)
    dealt: list[list[Timeline]] = [[] for _ in range(folds)]
    for start in range(0, len(users), folds):
        hands = shuffler.sample(dealt, folds)
        for hand, timeline in zip(hands, users[start : start + folds], strict=False):
            hand.append(timeline)
    return dealt


def fit(
    events: list[Event], folds: list[list[Timeline]], plan: Plan, folder: Path
) -> Iterator[Tuning]:
    """For each fold, the tuning with a prior from everyone else's events. It lives in `folder`."""
    from nextpick.models.habit.training.fit import train

    settings = plan.settings

    def fit_without(fold: list[Timeline], path: Path) -> Tuning:
        held_out = {timeline[0].user for timeline in fold}
        others = [
            e for e in events if e.user not in held_out and settings.domain in (None, e.domain)
        ]
        train(others, path, seed=settings.seed, zone=plan.zone)
        return replace(plan.tuning, prior=(f"={path}",))

    tasks = [partial(fit_without, fold, folder / f"{n}.prior") for n, fold in enumerate(folds)]
    return spread(tasks, settings.jobs)
