"""Synthetic users for training: they show habits that the real logs lack, or show too rarely.

Each user draws their own strengths of every effect, so a network can predict them only by reading
those strengths from the user's past. They prove nothing about accuracy.
"""

import heapq
from math import nan

import numpy as np

from nextpick.models.habit.queue import STEP
from nextpick.models.habit.simd import Array
from nextpick.models.predictor import INCOMING, MISSED, SELECTED

_MONDAY, _HOUR, _DAY, _WEEK = 1_704_067_200, 3600, 86_400, 7 * 86_400
_ITEMS = 300

# Time, item, kind, duration, Wi-Fi, and coordinates.
_Row = tuple[float, int, int, float, int, tuple[float, float]]
_NOWHERE = (nan, nan)


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return float(low * (high / low) ** rng.random())


def _sometimes(rng: np.random.Generator, share: float, highest: float) -> float:
    return rng.uniform(0, highest) * (rng.random() < share)


def _waking_times(rng: np.random.Generator, count: int, days: int) -> Array:
    hours = rng.normal(7.5, 1.5) + rng.beta(1.3, 1.3, count) * rng.uniform(14, 19)
    return np.sort(rng.integers(days, size=count) * _DAY + hours * _HOUR)


def _sequence(rows: list[_Row]) -> Array:
    numbers: dict[int, int] = {}
    steps = []
    for time, item, kind, duration, wifi, place in sorted(rows, key=lambda row: row[0]):
        row, clock = numbers.setdefault(item, len(numbers) + 1), _MONDAY + int(time)
        steps.append((clock, clock, *place, wifi, 0, row, kind, duration, 0, 0))
    return np.array(steps, STEP)


def _appointments(rng: np.random.Generator, days: int, most: int) -> list[tuple[float, int]]:
    """Items that are chosen at a set time of the week or of the day. A few have other uses too."""
    kept = []
    for number in range(rng.integers(most + 1)):
        item = _ITEMS + number if rng.random() < 0.85 else int(rng.integers(3, 30))
        time, slack = rng.uniform(7, 23) * _HOUR, _between(rng, 90, 2400)
        weekdays = rng.choice(7, rng.choice([1, 2, 5, 7], p=[0.86, 0.1, 0.02, 0.02]), replace=False)
        first, last = sorted(rng.uniform(-2 * days, 3 * days, 2))
        first, last = (first, last) if first < days and last > 0 else (0, days)
        kept_share = rng.uniform(0.75, 1.1)
        for day in range(days):
            if day % 7 in weekdays and first <= day <= last and rng.random() < kept_share:
                kept.append((day * _DAY + time + rng.normal(0, slack), item))
    return kept


def _likings_by_time(rng: np.random.Generator, strength: float) -> Array:
    """For each half hour of the week, what is added to each item's log odds."""
    angles = np.arange(48)[:, None] * (np.pi / 24) - rng.uniform(1.7, 6.5, _ITEMS)
    sharpness = strength * rng.lognormal(0, 0.8, _ITEMS)
    hours = sharpness * (np.cos(angles) - 1) + np.log1p(2 * np.pi * sharpness) / 2
    days = rng.normal(0, 0.25 * strength**0.5, (7, 1, _ITEMS))
    days[5:] += rng.normal(0, 0.8 * strength**0.5, _ITEMS)
    return (hours.clip(-5) + days).reshape(-1, _ITEMS)


def chooser(rng: np.random.Generator, slowest: float, fastest: float) -> Array:
    """Makes between so many selections a day: by time, sequence, recency, place and appointment."""
    pace = _between(rng, slowest, fastest)
    days = int(min(rng.uniform(60, 250), 5000 / pace + 35))
    burst = rng.uniform(0, 0.7) * min(pace / 8, 1) ** 0.5
    starts = _waking_times(rng, int(pace * days * (1 - burst)) + 2, days)
    starts = np.repeat(starts, rng.geometric(1 - burst, len(starts)))
    times = starts + rng.lognormal(np.log(60 + 2000 / pace), 1, len(starts))
    plan = sorted([(time, -1) for time in times] + _appointments(rng, days, 3 + int(pace**0.9)))

    skew = rng.uniform(0.9 if pace < 8 else 1.4, 2.3)
    liking = -skew * np.log(np.arange(_ITEMS) + rng.uniform(1, 3))
    by_time = _likings_by_time(rng, _between(rng, 0.1, 3) * (1 + 4 / (1 + pace)))
    by_network = rng.normal(0, _sometimes(rng, 0.4, 1), (3, _ITEMS))
    networks = rng.integers(1, 2**16, 3) * (rng.random() < 0.5 and pace > 8)
    spots = rng.normal(0, 0.04, (12, 2))[rng.integers(12, size=_ITEMS)]
    spots += rng.normal(0, 0.003, (_ITEMS, 2)) + 40
    nearness = _sometimes(rng, 0.8 if pace < 8 else 0, 1.2)
    followers = rng.zipf(1.4, (_ITEMS, 2)) % _ITEMS
    follow, repeat, back = _sometimes(rng, 0.7, 4), rng.normal(-0.3, 1.2), _sometimes(rng, 0.6, 2)
    excite, excited_for = _sometimes(rng, 0.7, 2), _between(rng, 0.5, 30) * 10 * _DAY / (pace + 5)
    sate, sated_for = _sometimes(rng, 0.6, 4), _between(rng, 0.05, 0.8) * _DAY / (1 + pace / 10)
    wander, loyalty = _between(rng, 0.02, 0.25), _sometimes(rng, 0.5, 1.5)

    rows: list[_Row] = []
    drift, used = rng.normal(0, wander * 5, _ITEMS), np.full(_ITEMS, -1e9)
    last, second, then = 0, 1, 0.0
    for time, item in plan:
        if time // _DAY > then // _DAY:
            drift = drift * 0.98 + rng.normal(0, wander, _ITEMS)
        network = 0 if time % _WEEK > 5 * _DAY else int(9 < time % _DAY / _HOUR < 17)
        network = network if rng.random() < 0.85 else 2
        if item < 0:
            since, fresh = time - used, 1 / (1 + (time - then) / (300 + 2e4 / pace))
            odds = liking + drift + by_time[int(time % _WEEK // 1800)] + by_network[network]
            odds += excite * np.exp(-since / excited_for) - sate * np.exp(-since / sated_for)
            odds += loyalty * (used > 0)
            if nearness:
                odds -= nearness * fresh * np.log(np.abs(spots - spots[last]).sum(axis=1) + 0.004)
            odds[followers[last]] += follow * fresh
            odds[last] += repeat
            odds[second] += back * fresh
            item = int((odds + rng.gumbel(size=_ITEMS)).argmax())
        place = tuple(spots[last]) if nearness else _NOWHERE
        rows.append((time, item, SELECTED, -1, networks[network], place))
        if item < _ITEMS:
            last, second, used[item] = item, last, time
        then = time
    return _sequence(rows)


def correspondent(rng: np.random.Generator) -> Array:
    """Starts and answers exchanges, by call or by message. Some senders are never answered."""
    pace, messages = _between(rng, 0.5, 8), rng.random() < 0.6
    days = int(min(rng.uniform(40, 200), 500 / pace + 20))
    answers = rng.uniform(0.4, 0.95) if messages else rng.uniform(0.03, 0.3)
    answered = rng.uniform(0.4, 0.9) if messages else rng.uniform(0.03, 0.3)
    missed, timed = (0, False) if messages else (rng.uniform(0.1, 0.5), rng.random() < 0.7)
    returns, again = rng.uniform(0.3, 0.9), rng.uniform(0.02, 0.3)
    delay, own = _between(rng, 60, 900), rng.uniform(0.25, 0.75)
    weights = (np.arange(_ITEMS) + rng.uniform(1, 6)) ** -rng.uniform(0.8, 2)
    keenness = rng.normal(0, rng.uniform(0.3, 1.2), _ITEMS)
    heat, stickiness, cooling = np.zeros(_ITEMS), _between(rng, 0.01, 1), _between(rng, 0.5, 20)
    sessions = _waking_times(rng, int(pace * days) + 2, days)
    starts = np.repeat(sessions, rng.geometric(rng.uniform(0.4, 1), len(sessions)))

    # Each pending event is a time, a contact (-1 is yet to be drawn), and whether it is outgoing.
    pending = [(time + rng.exponential(1500), -1, rng.random() < own) for time in starts]
    for pest in range(rng.poisson(0.8)):
        for time in _waking_times(rng, int(_between(rng, 0.03, 0.8) * len(starts)), days):
            pending.append((time, _ITEMS + pest, False))
    heapq.heapify(pending)
    rows: list[_Row] = []
    then = 0.0
    while pending and len(rows) < 3000:
        time, contact, outgoing = heapq.heappop(pending)
        heat *= 0.5 ** ((time - then) / (cooling * _DAY))
        if contact < 0:
            shares = np.cumsum(weights / weights.sum() + stickiness * heat / (heat.sum() + 3) * 3)
            contact = int(np.searchsorted(shares, rng.random() * shares[-1]))
        lost = rng.random() < (0.9 if contact >= _ITEMS and not messages else missed)
        kind = SELECTED if outgoing else MISSED if lost else INCOMING
        duration = (0 if lost else rng.lognormal(4, 1.2)) if timed else -1
        rows.append((time, contact, kind, duration, 0, _NOWHERE))
        then = time
        if contact < _ITEMS:
            heat[contact] += 1 if outgoing else 0.3
            share = answered if outgoing else returns if lost else answers
            later = time + 5 + rng.lognormal(np.log(delay), 1.8 + rng.random())
            if rng.logistic() < np.log(share / (1 - share)) + keenness[contact]:
                heapq.heappush(pending, (later, contact, not outgoing))
            elif rng.random() < again + 0.2 * lost:
                heapq.heappush(pending, (later, contact, outgoing))
    return _sequence(rows)
