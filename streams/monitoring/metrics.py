"""The worker's figures, each declared once with its meaning.

They are plain numbers until a scrape, as they change on every event.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, get_args

from nextpick.schemas.errors import Reason
from nextpick.schemas.records import Action
from nextpick.streams.monitoring.accuracy import Scoreboard


class Histogram:
    """Seconds, in buckets of 1, 2 and 5 times the powers of ten from `least` to `most`."""

    def __init__(self, least: int, most: int) -> None:
        self.bounds = [float(f"{step}e{n}") for n in range(least, most + 1) for step in (1, 2, 5)]
        self.counts = [0] * (len(self.bounds) + 1)
        self.sum = 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += times
        self.sum += seconds * times


def _figure(meaning: str, *labels: str, known: Iterable[str] = ()) -> Any:
    """A number or, with labels, one for each of their values. The `known` ones start at 0."""
    start = (lambda: Counter(dict.fromkeys(known, 0))) if labels else int
    return field(default_factory=start, metadata={"meaning": meaning, "labels": labels})


def _histogram(meaning: str, least: int, most: int) -> Any:
    return field(default_factory=lambda: Histogram(least, most), metadata={"meaning": meaning})


@dataclass(slots=True)
class Metrics:
    """The counters and histograms."""

    scoreboard: Scoreboard
    events: Counter[str] = _figure("Live events learned.", "domain")
    commands: Counter[str] = _figure("Commands answered.", "command", known=get_args(Action))
    rejections: Counter[str] = _figure("Inputs refused.", "reason", known=get_args(Reason))
    duplicates: int = _figure("Repeats that were not learned again.")
    late_events: int = _figure("Live events that came after a later one of their user.")
    beyond_history: int = _figure("Live events older than all that is kept of their user.")
    imported_events: int = _figure("Events learned from `nextpick import`.")
    source_records: Counter[tuple[str, str]] = _figure(
        "What the sources' records became. `result` is sent, rejected or left_out.",
        "topic",
        "result",
    )
    rebuilds: int = _figure("Times that a user's models were made again from the journal.")
    forwarded: int = _figure("Records sent on to their user's partition.")
    predictions: int = _figure("Lists published.")
    expired_inputs: int = _figure("Input offsets that Kafka deleted before they were read.")
    processing_seconds: Histogram = _histogram("Time spent on one input record.", -5, 0)
    end_to_end_seconds: Histogram = _histogram(
        "From an input record's timestamp until Kafka confirmed what it caused.", -3, 2
    )
    api_requests: Counter[tuple[str, int]] = _figure(
        "HTTP requests from clients.", "route", "status"
    )
    api_seconds: Histogram = _histogram("Time to answer a client's `POST /v1/predict`.", -4, 0)
    cache_hits: int = _figure("Inputs whose user was in memory.")
    cache_misses: int = _figure("Inputs whose user was new or had to be loaded.")
    expired_users: int = _figure("Users erased for being idle.")
    checkpoint_seconds: Histogram = _histogram("Time of one partition's checkpoint.", -3, 1)
    changelog_bytes: int = _figure("Keys and values written to the changelog.")
    recovery_seconds: Histogram = _histogram("Time to take over a set of partitions.", -1, 3)
    restarts: Counter[str] = _figure(
        "Returns to the last checkpoint, after a fault in `cause`.",
        "cause",
        known=("kafka", "stall", "store", "source"),
    )


@dataclass
class Status:
    """The gauges: the worker at the moment of a scrape."""

    ready: bool = _figure("1 while /readyz answers 200.")
    partitions: int = _figure("Partitions that this worker serves.")
    lag_records: Counter[str] = _figure(
        "Input records not yet processed, also those behind an open transaction.", "topic"
    )
    partitions_awaiting_schema: int = _figure("Partitions of sources that wait for the registry.")
    model_share: Counter[tuple[str, str, str, str, str]] = _figure(
        "Share of users that a model or variant runs on. `kind` is the model that a variant is "
        "made of, and `prior` the checksum of its weights.",
        *("domain", "model", "kind", "prior", "role"),
    )
    cached_users: int = _figure("Users in memory.")
    checkpoint_age_seconds: float = _figure(
        "Time since the partition that has waited longest had nothing unsaved."
    )
