"""The figures as Prometheus reads them. Those of accuracy are derived here, from the scoreboard."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import partial
from itertools import accumulate
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from nextpick.models.measures import CALIBRATION_BINS, dcg, reciprocal_rank
from nextpick.models.plain.shown import NEW_USER_EVENTS
from nextpick.streams.monitoring.accuracy import (
    Scoreboard,
    Series,
)
from nextpick.streams.monitoring.metrics import Histogram, Metrics, Status

PREFIX = "nextpick_"

Sums = Counter[tuple[Any, ...]]


class Exposition(Collector):
    def __init__(self, metrics: Metrics, status: Callable[[], Status]) -> None:
        self._metrics = metrics
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield from _accuracy(self._metrics.scoreboard)
        yield from _calibration(self._metrics.scoreboard)
        yield from _declared(self._metrics, _counter)
        yield from _declared(self._status(), _gauge)


def _declared(figures: Metrics | Status, family: Callable[..., Metric]) -> Iterator[Metric]:
    for declared in fields(figures):
        value, meaning = getattr(figures, declared.name), declared.metadata.get("meaning", "")
        if isinstance(value, Histogram):
            yield _histogram(declared.name, meaning, value)
        elif meaning:
            yield family(declared.name, meaning, value, *declared.metadata["labels"])


def _accuracy(board: Scoreboard) -> Iterator[Metric]:
    selections, eligible, hits, ranks, gains = (Sums() for _ in range(5))
    for series, tally in board.tallies():
        selections[series] += sum(tally)
        for n, found in enumerate(accumulate(tally[1:]), 1):
            eligible[*series, n] += sum(tally)
            hits[*series, n] += found
        for sums, measure in ((ranks, reciprocal_rank), (gains, dcg)):
            sums[series] += sum(measure(at) * count for at, count in enumerate(tally))  # type: ignore[assignment]
    labels = Series._fields
    yield _counter(
        "selections",
        "Selections scored against the list shown last before them. `role` is served or shadow; "
        "`moment` is now, ahead, or candidates for a request that named some; `cohort` is "
        f"new for a user's first {NEW_USER_EVENTS} events, then established; `sample` is shadowed "
        "for users that shadow models run on, else rest.",
        selections,
        *labels,
    )
    meaning = "Those whose list had room for `n` items."
    yield _counter("eligible_selections", meaning, eligible, *labels, "n")
    yield _counter("hits", "Those of them that were among the first `n`.", hits, *labels, "n")
    for name, sums in (("reciprocal_rank", ranks), ("discounted_gain", gains)):
        meaning = f"Summed {name.replace('_', ' ')} of the selections. Off the list is 0."
        yield _counter(name, meaning, sums, *labels)

    since = "since the worker started, without lists of candidates."
    yield _gauge("recall", f"Recall@`n` {since}", _means(hits, eligible), "domain", "model", "n")
    for name, sums in (("mrr", ranks), ("dcg", gains)):
        yield _gauge(name, f"{name.upper()} {since}", _means(sums, selections), "domain", "model")


def _means(sums: Sums, counts: Sums) -> dict[tuple[Any, ...], float]:
    """By domain, model, and any label that follows those of a series."""
    above, below, width = Sums(), Sums(), len(Series._fields)
    for key, count in counts.items():
        if Series(*key[:width]).moment != "candidates":
            above[key[:2] + key[width:]] += sums[key]
            below[key[:2] + key[width:]] += count
    return {key: above[key] / count for key, count in below.items()}


def _calibration(board: Scoreboard) -> Iterator[Metric]:
    meanings = {
        "top_items": "Scored served lists, by the tenth that the top item's probability fell in.",
        "top_item_hits": "Those whose top item was chosen.",
        "top_item_probability": "The summed probability of their top items.",
    }
    for column, (name, meaning) in enumerate(meanings.items()):
        values = {
            (domain, level / CALIBRATION_BINS): totals[column]
            for domain, level, totals in board.calibration()
        }
        yield _counter(name, meaning, values, "domain", "confidence")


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
