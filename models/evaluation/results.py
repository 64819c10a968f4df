"""Runs a plan on a log."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, TypeVar

import numpy as np

from nextpick.models.evaluation import folds
from nextpick.models.evaluation.filling import filled_positions
from nextpick.models.evaluation.outcomes import Outcomes
from nextpick.models.evaluation.parallel import spread
from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.replay import Timeline, Trace, batches, replay, timelines
from nextpick.models.evaluation.summary import FIRST, Summary
from nextpick.models.evaluation.verdict import Verdict, verdict
from nextpick.models.measures import MISS, reciprocal_rank
from nextpick.models.registry import BASELINE
from nextpick.models.settings import Tuning
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event

T = TypeVar("T")

_WARM_UP_EVENTS = 5
_WORTH_FORKS = 150_000  # Events times models. Fewer take a second or two, and forking half of one.


class Progress(Protocol):
    def __call__(self, steps: Iterable[T], count: int, label: str, /) -> Iterator[T]:
        """Pass on the `count` steps of one stage of the work."""


def silently(steps: Iterable[T], count: int, label: str, /) -> Iterator[T]:
    return iter(steps)


@dataclass
class Results:
    """`outcomes` has all selections of the users that were kept, whatever the protocol."""

    plan: Plan
    outcomes: Outcomes
    timelines: dict[str, Timeline]
    events_read: int
    users_left_out: int
    unlearned: Counter[str]
    domains: list[str]
    filled: Outcomes | None = None  # The part of `outcomes` that filling alone scored.

    @cached_property
    def scored(self) -> Outcomes:
        """The selections that the protocol scores."""
        if self.plan.settings.protocol == "all":
            return self.outcomes
        return self.outcomes.where(self.outcomes.in_last_fifth())

    @cached_property
    def summary(self) -> Summary:
        return Summary(self.scored, self.plan)

    @cached_property
    def ranked(self) -> list[str]:
        """The models, best first."""
        return sorted(self.plan.models, key=lambda model: -self.summary.estimate(model).mean)

    @cached_property
    def gain_from_fill(self) -> float | None:
        """In MRR over each user's first selections. It is the same for every model."""
        if self.filled is None:
            return None
        return self.filled.where(self.filled.order() < FIRST).mean(BASELINE, reciprocal_rank)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict(self.scored, self.plan)

    @cached_property
    def verdict_by_domain(self) -> dict[str, Verdict]:
        if len(self.domains) == 1:
            return {self.domains[0]: self.verdict}
        domains = np.array([event.domain for event in self.selections(self.scored)], object)
        return {
            domain: verdict(self.scored.where(domains == domain), self.plan)
            for domain, _ in Counter(domains).most_common(limits.DOMAINS)
        }

    def selections(self, outcomes: Outcomes) -> list[Event]:
        """The event behind each of these outcomes."""
        users = outcomes.each(outcomes.users)
        return [
            self.timelines[u][at] for u, at in zip(users, outcomes.events.tolist(), strict=True)
        ]


def run(events: list[Event], plan: Plan, progress: Progress = silently) -> Results:
    settings, everyone = plan.settings, timelines(events)
    users = [timeline for timeline in everyone if _selects(timeline, plan)]
    if not users:
        raise _nothing_to_score(plan)
    with TemporaryDirectory(prefix="nextpick-") as folder:
        groups, tunings = [users], [plan.tuning]
        if settings.cross_validate:
            groups = folds.assign(users, settings.cross_validate, settings.seed)
            fitted = folds.fit(events, groups, plan, Path(folder))
            tunings = list(progress(fitted, len(groups), "Fitting priors"))
        tasks, trials = list(_tasks(groups, tunings, plan)), plan.trials(plan.tuning)
        is_small = len(events) * sum(len(trial.labels) for trial in trials) < _WORTH_FORKS
        jobs = settings.jobs or (1 if is_small else None)
        traces = list(progress(spread(tasks, jobs), len(tasks), "Scoring"))
    main = traces[:: len(trials)]
    outcomes = _joined(traces, main)
    # Only now is it known which selections were repeats.
    outcomes = outcomes.where(outcomes.each(outcomes.sizes >= settings.min_events))
    if not len(outcomes.users):
        raise _nothing_to_score(plan)
    by_user = {timeline[0].user: timeline for timeline in users}
    results = Results(
        plan,
        outcomes,
        {user: by_user[user] for user in outcomes.users},
        len(events),
        len(everyone) - len(outcomes.users),
        sum((trace.unlearned for trace in main), Counter()),
        [settings.domain] if settings.domain else sorted({d for t in main for d in t.domains}),
    )
    if settings.fill:
        found = filled_positions(events, plan.config([BASELINE]))
        places = np.array([found.get(id(event), MISS) for event in results.selections(outcomes)])
        for positions in outcomes.positions.values():
            positions[places != MISS] = places[places != MISS]
        results.filled = replace(outcomes, positions={BASELINE: places}, confidences={})
    return results


def _selects(timeline: Timeline, plan: Plan) -> bool:
    """Whether the user has enough selections."""
    wanted, only = plan.settings.min_events, plan.settings.domain
    for event in timeline:
        wanted -= event.is_selection and only in (None, event.domain)
        if not wanted:
            return True
    return False


def _nothing_to_score(plan: Plan) -> NextpickError:
    least, only = plan.settings.min_events, plan.settings.domain
    return NextpickError(
        "nothing to score: no user has "
        + (f"{least} selections" if least > 1 else "a selection")
        + (f" in the domain {only!r}" if only else "")
        + " (usage events or outgoing calls)"
        + (": lower --min-events" if least > 1 else "")
    )


def _tasks(
    groups: list[list[Timeline]], tunings: list[Tuning], plan: Plan
) -> Iterator[Callable[[], Trace]]:
    for users, tuning in zip(groups, tunings, strict=True):
        trials = plan.trials(tuning)
        # Compiled code loads at its first call. Do that once, before the processes fork.
        for trial in trials:
            replay([users[0][:_WARM_UP_EVENTS]], trial, plan.settings)
        for batch in batches(users):
            yield from (partial(replay, batch, trial, plan.settings) for trial in trials)


def _joined(traces: list[Trace], main: list[Trace]) -> Outcomes:
    """`main` has one trace for each batch of users."""
    selections = {user: count for trace in main for user, count in trace.selections.items()}
    positions: dict[str, list[Any]] = defaultdict(list)
    confidences: dict[str, list[Any]] = defaultdict(list)
    for trace in traces:
        for label, values in trace.positions.items():
            positions[label].append(values)
            confidences[label].append(trace.confidences[label])
    chances = {label: np.concatenate(parts) for label, parts in confidences.items()}
    return Outcomes(
        np.array(list(selections), object),
        np.array(list(selections.values())),
        np.concatenate([trace.events for trace in main]),
        {label: np.concatenate(parts) for label, parts in positions.items()},
        {label: values for label, values in chances.items() if not np.isnan(values).all()},
    )
