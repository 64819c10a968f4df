"""Timing, and ratios of timings taken in the same round."""

import time
from statistics import median
from typing import NamedTuple


class Cost(NamedTuple):
    """Microseconds an event."""

    cpu: float
    wall: float


def timed(work, count):
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return Cost(
        (time.process_time() - cpu) * 1e6 / count, (time.perf_counter() - wall) * 1e6 / count
    )


def total(costs):
    return Cost(*map(sum, zip(*costs, strict=True)))


def alternate(rounds, **contestants):
    """Run each in turn, `rounds` times, so that all meet the same noise.

    Contestants that are lists of parts take turns at each part, and their costs are summed.
    """
    costs = {name: [] for name in contestants}
    parts = [each if isinstance(each, list) else [each] for each in contestants.values()]
    for _ in range(rounds):
        turns = [[measure() for measure in turn] for turn in zip(*parts, strict=True)]
        for name, spent in zip(contestants, zip(*turns, strict=True), strict=True):
            costs[name].append(total(spent))
    for name, runs in costs.items():
        cpu, wall = map(median, zip(*runs, strict=True))
        say(f"  {name}: {cpu:.1f} µs CPU, {wall:.1f} µs wall, {1e6 / wall:,.0f} events a second")
    return costs


def compare(costs, ours, theirs):
    pairs = list(zip(costs[ours], costs[theirs], strict=True))
    cpu, wall = (median(b[clock] / a[clock] for a, b in pairs) for clock in range(2))
    say(f"  {ours} is {cpu:.2f}x the rate of {theirs} in CPU time, {wall:.2f}x in wall time")


def say(text):
    print(text, flush=True)
