"""The worker's figures. They are plain numbers until a scrape, as they change on every event."""

from bisect import bisect_left
from collections import Counter, defaultdict
from typing import get_args

from nextpick.schemas.errors import Reason
from nextpick.schemas.records import Action
from nextpick.streams.monitoring.accuracy import Scoreboard


class Histogram:
    """Seconds, in buckets of 1, 2 and 5 times the powers of ten from `least` to `most`."""

    def __init__(self, least: int, most: int) -> None:
        self.bounds = [float(f"{step}e{n}") for n in range(least, most + 1) for step in (1, 2, 5)]
        self.counts = [0] * (len(self.bounds) + 1)
        self.sum = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.sum += seconds


class Metrics:
    """streams/exposition.py says what each figure means."""

    def __init__(self, scoreboard: Scoreboard) -> None:
        self.scoreboard = scoreboard
        self.events: dict[str, int] = defaultdict(int)
        self.commands = dict.fromkeys(get_args(Action), 0)
        self.rejections = dict.fromkeys(get_args(Reason), 0)
        self.restarts: Counter[str] = Counter(dict.fromkeys(("kafka", "store"), 0))
        self.predictions = self.duplicates = self.forwarded = self.expired_inputs = 0
        self.cache_hits = self.cache_misses = self.users_expired = self.changelog_bytes = 0
        self.processing = Histogram(-5, 0)
        self.end_to_end = Histogram(-3, 2)
        self.checkpoints = Histogram(-3, 1)
        self.recoveries = Histogram(-1, 3)
