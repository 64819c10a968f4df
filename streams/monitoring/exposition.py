"""Every metric, declared once with its meaning, as Prometheus reads it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from nextpick.models.measures import dcg, recall, reciprocal_rank
from nextpick.streams.monitoring.accuracy import (
    CONFIDENCE_BINS,
    NEW_USER_EVENTS,
    Scoreboard,
    Series,
)
from nextpick.streams.monitoring.metrics import Histogram, Metrics

PREFIX = "nextpick_"


class Status(NamedTuple):
    """The worker at the moment of a scrape."""

    ready: bool = False
    partitions: int = 0
    cached_users: int = 0
    checkpoint_age: float = 0.0
    lag: Mapping[str, int] = {}


class Exposition(Collector):
    def __init__(self, metrics: Metrics, status: Callable[[], Status]) -> None:
        self._metrics = metrics
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield from _accuracy(self._metrics.scoreboard)
        yield from _calibration(self._metrics.scoreboard)
        yield from _traffic(self._metrics)
        yield from _state(self._metrics, self._status())


def _accuracy(board: Scoreboard) -> Iterator[Metric]:
    series, labels, sizes = board.positions, Series._fields, range(1, board.length + 1)
    yield _counter(
        "selections",
        "Selections scored against the list published last before them. `role` is served or "
        f"shadow; `cohort` is new for a user's first {NEW_USER_EVENTS} events, then established; "
        "`sample` is shadowed for users that shadow models run on, else rest.",
        {key: sum(counts) for key, counts in series.items()},
        *labels,
    )
    yield _counter(
        "hits",
        "Selections that were among the first `n` of that list.",
        {(*k, n): _total(partial(recall, n=n), c) for k, c in series.items() for n in sizes},
        *labels,
        "n",
    )
    for name, measure in (("reciprocal_rank", reciprocal_rank), ("discounted_gain", dcg)):
        totals = {key: _total(measure, counts) for key, counts in series.items()}
        meaning = f"Summed {name.replace('_', ' ')} of those selections. Off the list is 0."
        yield _counter(name, meaning, totals, *labels)

    pooled: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * (board.length + 1))
    for key, counts in series.items():
        pooled[key[:2]] = [a + b for a, b in zip(pooled[key[:2]], counts, strict=True)]
    yield _gauge(
        "recall",
        "Recall@`n` since the worker started.",
        {
            (*k, n): _total(partial(recall, n=n), c) / sum(c)
            for k, c in pooled.items()
            for n in sizes
        },
        *("domain", "model", "n"),
    )
    for name, measure in (("mrr", reciprocal_rank), ("dcg", dcg)):
        means = {key: _total(measure, counts) / sum(counts) for key, counts in pooled.items()}
        yield _gauge(name, f"{name.upper()} since the worker started.", means, "domain", "model")


def _calibration(board: Scoreboard) -> Iterator[Metric]:
    meanings = {
        "top_items": "Scored served lists, by the tenth that the top item's probability fell in.",
        "top_item_hits": "Those whose top item was chosen.",
        "top_item_probability": "The summed probability of their top items.",
    }
    for column, (name, meaning) in enumerate(meanings.items()):
        values = {
            (domain, level / CONFIDENCE_BINS): totals[column]
            for (domain, level), totals in board.calibration.items()
        }
        yield _counter(name, meaning, values, "domain", "confidence")


def _traffic(m: Metrics) -> Iterator[Metric]:
    yield _counter("events", "Events learned.", m.events, "domain")
    yield _counter("commands", "Commands answered.", m.commands, "command")
    yield _counter("rejections", "Inputs refused.", m.rejections, "reason")
    yield _counter("duplicates", "Repeats that were not learned again.", m.duplicates)
    yield _counter("forwarded", "Records sent on to their user's partition.", m.forwarded)
    yield _counter("predictions", "Lists published.", m.predictions)
    yield _counter(
        "expired_inputs",
        "Input offsets that Kafka deleted before they were read.",
        m.expired_inputs,
    )
    yield _histogram("processing_seconds", "Time spent on one input record.", m.processing)
    yield _histogram(
        "end_to_end_seconds",
        "From an input record's timestamp until Kafka confirmed what it caused.",
        m.end_to_end,
    )


def _state(m: Metrics, status: Status) -> Iterator[Metric]:
    yield _gauge("ready", "1 while /readyz answers 200.", status.ready)
    yield _gauge("partitions", "Partitions that this worker serves.", status.partitions)
    yield _gauge("lag_records", "Input records not yet processed.", status.lag, "topic")
    yield _gauge("cached_users", "Users in memory.", status.cached_users)
    yield _counter("cache_hits", "Inputs whose user was in memory.", m.cache_hits)
    yield _counter("cache_misses", "Inputs whose user was new or had to be loaded.", m.cache_misses)
    yield _counter("expired_users", "Users erased for being idle.", m.users_expired)
    yield _histogram("checkpoint_seconds", "Time of one partition's checkpoint.", m.checkpoints)
    yield _gauge(
        "checkpoint_age_seconds",
        "Time since the partition that has waited longest had nothing unsaved.",
        status.checkpoint_age,
    )
    yield _counter(
        "changelog_bytes", "Keys and values written to the changelog.", m.changelog_bytes
    )
    yield _histogram("recovery_seconds", "Time to take over a set of partitions.", m.recoveries)
    yield _counter(
        "restarts", "Returns to the last checkpoint, after a fault in `cause`.", m.restarts, "cause"
    )


def _total(measure: Callable[[int], float], counts: Sequence[int]) -> float:
    return sum(measure(position) * count for position, count in enumerate(counts))


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    values: float | Mapping[Any, float],
    *labels: str,
) -> Metric:
    family = kind(PREFIX + name, meaning, labels=labels)
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric([str(part) for part in (key if isinstance(key, tuple) else [key])], value)
    return family


_counter = partial(_family, CounterMetricFamily)
_gauge = partial(_family, GaugeMetricFamily)


def _histogram(name: str, meaning: str, histogram: Histogram) -> Metric:
    bounds = [*map(str, histogram.bounds), "+Inf"]
    buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(PREFIX + name, meaning, buckets=buckets, sum_value=histogram.sum)
