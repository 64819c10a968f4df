"""What each user of a trial adds to it, and the verdict between two variants that follows."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf, sqrt
from typing import Literal, NamedTuple

from msgspec import Struct

from nextpick.models.config import Running
from nextpick.models.measures import reciprocal_rank

FEWEST_USERS = 30  # Of each variant.
FULL_WEIGHT = 50  # A user counts by their selections up to this many, so that no few decide.
CONFIDENCE = 0.995  # At this level, fifty evenly spaced looks together err about one time in 20.
NEGLIGIBLE = 0.002  # In MRR.


class Scores(Struct, array_like=True, gc=False):
    """One user's summed reciprocal ranks in one domain, by variant. The first was served."""

    trial: int
    names: list[str]
    sums: list[float]
    selections: int = 0
    latest: float = 0.0


def scored(
    held: dict[str, Scores], domain: str, running: Running, positions: list[int], time: float
) -> dict[str, Scores]:
    """Add one selection. Those of an earlier trial go."""
    scores = held.get(domain)
    if not scores or scores.trial != running.trial or len(scores.names) != len(positions):
        scores = Scores(running.trial, list(running.models), [0.0] * len(positions))
        held[domain] = scores
    for at, position in enumerate(positions):
        scores.sums[at] += reciprocal_rank(position)
    scores.selections, scores.latest = scores.selections + 1, time
    return held


class Verdict(NamedTuple):
    """The pairs are for the first variant and the second. `gain` is the second's, in MRR.

    With `paired`, both were scored on the same selections. Otherwise each served its own users.
    """

    domain: str
    outcome: Literal["better", "worse", "same", "too early"]
    paired: bool
    users: tuple[int, int]
    selections: tuple[int, int]
    mrr: tuple[float, float]
    gain: float
    interval: tuple[float, float] | None


class _Mean:
    """A weighted mean over users, from running sums."""

    def __init__(self) -> None:
        self.users = self.selections = self._weight = 0
        self._sum, self._moments = 0.0, [0.0, 0.0, 0.0]  # Of the values, under squared weights.

    def add(self, total: float, selections: int) -> None:
        value, weight = total / selections, min(selections, FULL_WEIGHT)
        self.users, self.selections = self.users + 1, self.selections + selections
        self._weight, self._sum = self._weight + weight, self._sum + weight * value
        for power in range(3):
            self._moments[power] += weight**2 * value**power

    @property
    def mean(self) -> float:
        return self._sum / (self._weight or 1)

    @property
    def worth(self) -> float:
        """The number of users of equal weight that would say as much."""
        return self._weight**2 / (self._moments[0] or 1)

    @property
    def variance(self) -> float:
        """Of the mean."""
        (weights, values, squares), mean = self._moments, self.mean
        spread = max(squares - 2 * mean * values + mean**2 * weights, 0.0)
        return spread / self._weight**2 * self.worth / (self.worth - 1)


class _Trial:
    def __init__(self) -> None:
        self.latest = -inf
        self.served, self.together, self.gaps = (_Mean(), _Mean()), (_Mean(), _Mean()), _Mean()

    def add(self, scores: Scores, pair: tuple[str, str]) -> None:
        sums = dict(zip(scores.names, scores.sums, strict=True))
        if scores.names[0] in pair:
            self.served[pair.index(scores.names[0])].add(scores.sums[0], scores.selections)
        if sums.keys() >= set(pair):
            for name, mean in zip(pair, self.together, strict=True):
                mean.add(sums[name], scores.selections)
            self.gaps.add(sums[pair[1]] - sums[pair[0]], scores.selections)
        self.latest = max(self.latest, scores.latest)

    @property
    def is_split(self) -> bool:
        return all(mean.users for mean in self.served)

    def verdict(self, domain: str) -> Verdict:
        """Where both were served, that decides: what is shown can change what is picked."""
        from scipy.special import stdtrit  # type: ignore[import-untyped]

        first, second = self.served if self.is_split else self.together
        samples = self.served if self.is_split else (self.gaps,)
        gain, worth = second.mean - first.mean, min(each.worth for each in samples)
        found = Verdict(
            domain, "too early", not self.is_split, (first.users, second.users),
            (first.selections, second.selections), (first.mean, second.mean), gain, None,
        )  # fmt: skip
        if worth < FEWEST_USERS:
            return found
        error = sqrt(sum(each.variance for each in samples))
        margin = float(stdtrit(worth - 1, (1 + CONFIDENCE) / 2)) * error
        found = found._replace(interval=(gain - margin, gain + margin))
        if abs(gain) > margin + 1e-12:
            return found._replace(outcome="better" if gain > 0 else "worse")
        return found._replace(outcome="same") if abs(gain) + margin < NEGLIGIBLE else found


def verdicts(users: Iterable[dict[str, Scores]], first: str, second: str) -> list[Verdict]:
    """For each domain, from the latest trial that both variants were in."""
    trials: dict[tuple[str, int], _Trial] = defaultdict(_Trial)
    for held in users:
        for domain, scores in held.items():
            trials[domain, scores.trial].add(scores, (first, second))
    by_age = sorted(trials.items(), key=lambda entry: entry[1].latest)
    latest = {domain: trial for (domain, _), trial in by_age if trial.is_split or trial.gaps.users}
    return [trial.verdict(domain) for domain, trial in sorted(latest.items())]
