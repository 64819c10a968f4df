"""What each dashboard shows. `queries` maps a legend to its PromQL."""

from typing import NamedTuple


class Panel(NamedTuple):
    title: str
    description: str
    unit: str
    queries: dict[str, str]


def _summed(counter: str, by: str, where: str = "") -> str:
    """Accuracy needs many selections, so it has a window of its own."""
    match = ", ".join(filter(None, ['domain=~"$domain"', where]))
    return f"sum by ({by}) (increase(nextpick_{counter}_total{{{match}}}[$window]))"


def _mean(counter: str, by: str, where: str, of: str = "selections", lists: str = "!=") -> str:
    """A list of the caller's own candidates is far easier, so it never counts with the others."""
    where += f', moment{lists}"candidates"'
    return f"{_summed(counter, by, where)} / ({_summed(of, by, where)} > 0)"


def _recall(by: str, where: str) -> str:
    return _mean("hits", by, f'{where}, n="$n"', "eligible_selections")


def _mrr(by: str, where: str) -> str:
    return _mean("reciprocal_rank", by, where)


def _rate(counter: str, by: str = "job") -> str:
    return f"sum by ({by}) (rate(nextpick_{counter}_total[$__rate_interval]))"


def _percentiles(histogram: str) -> dict[str, str]:
    buckets = f"sum by (le) (rate(nextpick_{histogram}_seconds_bucket[$__rate_interval]))"
    return {f"p{p}": f"histogram_quantile(0.{p}, {buckets})" for p in (50, 95, 99)}


_SERVED = 'role="served"'
_MRU = 'model="mru"'
_SAMPLE = 'sample="shadowed"'
_VARIANT = "{{domain}}: {{model}}"
_BIN = "domain, confidence"
_MISCALIBRATION = f"abs({_summed('top_item_hits', _BIN)} - {_summed('top_item_probability', _BIN)})"

QUALITY = {
    "Served lists": [
        Panel(
            "Recall@$n",
            "How often the next selection was among the first N of a list that had room for N.",
            "percentunit",
            {"{{domain}}": _recall("domain", _SERVED)},
        ),
        Panel(
            "MRR",
            "The mean of 1 / position. A selection that was not on the list counts 0.",
            "none",
            {"{{domain}}": _mrr("domain", _SERVED)},
        ),
        Panel(
            "DCG",
            "Like MRR, with a gentler discount: 1 / log2 of the position.",
            "none",
            {"{{domain}}": _mean("discounted_gain", "domain", _SERVED)},
        ),
    ],
    "Comparisons": [
        Panel(
            "MRR gained over mru",
            "The served model less most-recently-used, on the same selections. Should be above 0.",
            "none",
            {"{{domain}}": f"{_mrr('domain', _SERVED)} - {_mrr('domain', _MRU)}"},
        ),
        Panel(
            "MRR gained over each shadow model",
            "On the sample of users that all of them run on. Empty without --shadow.",
            "none",
            {
                "{{domain}}: over {{model}}": _mrr("domain", f"{_SERVED}, {_SAMPLE}")
                + " - on (domain) group_right "
                + _mrr("domain, model", f'role="shadow", {_SAMPLE}')
            },
        ),
        Panel(
            "New against established users",
            "MRR of the served lists. A user is new for their first 100 events in a domain.",
            "none",
            {"{{domain}}: {{cohort}}": _mrr("domain, cohort", _SERVED)},
        ),
    ],
    "Variants": [
        Panel(
            "Recall@$n of each served variant",
            "Each on the users that it serves. `nextpick verdict` says whether a gap is real.",
            "percentunit",
            {_VARIANT: _recall("domain, model", _SERVED)},
        ),
        Panel(
            "MRR of each served variant",
            "Each on the users that it serves. With --rollout there are two in a domain.",
            "none",
            {_VARIANT: _mrr("domain, model", _SERVED)},
        ),
        Panel(
            "MRR of all variants on the shadow sample",
            "Served or not, on the users that shadow models run on. Empty without --shadow.",
            "none",
            {_VARIANT: _mrr("domain, model", _SAMPLE)},
        ),
        Panel(
            "What is served",
            "The share of users of each variant, and the checksum of its prior.",
            "percentunit",
            {
                _VARIANT + " {{prior}}": "max by (domain, model, prior) "
                f'(nextpick_model_share{{domain=~"$domain", {_SERVED}}})'
            },
        ),
    ],
    "Lists of candidates": [
        Panel(
            "MRR among candidates",
            "For requests that named the items to rank. No other panel's accuracy counts these.",
            "none",
            {_VARIANT: _mean("reciprocal_rank", "domain, model", _SERVED, lists="=")},
        ),
    ],
    "Calibration": [
        Panel(
            "Calibration error",
            "The mean gap between the top item's probability and how often it is chosen.",
            "percentunit",
            {
                "{{domain}}": f"sum by (domain) ({_MISCALIBRATION})"
                f" / ({_summed('top_items', 'domain')} > 0)"
            },
        ),
        Panel(
            "Top item chosen, by its probability",
            "Each line should stay within the tenth that starts at its name.",
            "percentunit",
            {
                "from {{confidence}}": _summed("top_item_hits", "confidence")
                + f" / ({_summed('top_items', 'confidence')} > 0)"
            },
        ),
        Panel(
            "Selections scored",
            "How many selections stand behind each point. Under a thousand, expect noise.",
            "short",
            {"{{domain}}: {{moment}}": _summed("selections", "domain, moment", _SERVED)},
        ),
    ],
}

OPERATIONS = {
    "Traffic": [
        Panel(
            "Throughput",
            "Events learned, and lists published.",
            "ops",
            {"{{domain}} events": _rate("events", "domain"), "predictions": _rate("predictions")},
        ),
        Panel(
            "Rejections",
            "Refused inputs. `nextpick tail --rejected` shows each.",
            "ops",
            {"{{reason}}": _rate("rejections", "reason")},
        ),
        Panel(
            "Other inputs",
            "Many forwarded records mean that a publisher does not partition by murmur2.",
            "ops",
            {
                "{{command}}": _rate("commands", "command"),
                "repeats": _rate("duplicates"),
                "forwarded": _rate("forwarded"),
            },
        ),
    ],
    "History": [
        Panel(
            "Late events",
            "Late ones are learned. Those beyond the history are older than all that is kept.",
            "ops",
            {"late": _rate("late_events"), "beyond the history": _rate("beyond_history")},
        ),
        Panel(
            "Rebuilds",
            "Models made again from the journal, for late events, imports and erasures.",
            "ops",
            {"rebuilds": _rate("rebuilds")},
        ),
        Panel(
            "Imports",
            "Events learned from `nextpick import`.",
            "ops",
            {"events": _rate("imported_events")},
        ),
    ],
    "HTTP API": [
        Panel(
            "Requests",
            "By route. Empty without --api-port.",
            "reqps",
            {"{{route}}": _rate("api_requests", "route")},
        ),
        Panel(
            "Statuses",
            "Clients are to blame for 4xx. A 503 asks them to try again.",
            "reqps",
            {"{{status}}": _rate("api_requests", "status")},
        ),
        Panel("Time to predict", "For POST /v1/predict.", "s", _percentiles("api")),
    ],
    "Sources": [
        Panel(
            "Source records",
            "What the records of your own topics became. Empty without --sources.",
            "ops",
            {"{{topic}}: {{result}}": _rate("source_records", "topic, result")},
        ),
        Panel(
            "Waiting for a schema",
            "Partitions of sources that wait for the Schema Registry.",
            "short",
            {"partitions": "sum(nextpick_partitions_awaiting_schema)"},
        ),
    ],
    "Latency": [
        Panel(
            "End to end",
            "From an input's Kafka timestamp until Kafka has its prediction.",
            "s",
            _percentiles("end_to_end"),
        ),
        Panel("Processing", "Time spent on one input record.", "s", _percentiles("processing")),
        Panel(
            "Lag",
            "Input records that wait.",
            "short",
            {"{{topic}}": "sum by (topic) (nextpick_lag_records)"},
        ),
    ],
    "Checkpoints": [
        Panel("Checkpoint time", "For one partition.", "s", _percentiles("checkpoint")),
        Panel(
            "Checkpoint age",
            "How much work a crash would repeat.",
            "s",
            {"{{instance}}": "nextpick_checkpoint_age_seconds"},
        ),
        Panel(
            "Changelog", "Written to the state topic.", "Bps", {"bytes": _rate("changelog_bytes")}
        ),
    ],
    "Cache": [
        Panel(
            "Cache hit rate",
            "If this is low and the lag grows, raise --cache-users.",
            "percentunit",
            {"hits": f"{_rate('cache_hits')} / ({_rate('cache_hits')} + {_rate('cache_misses')})"},
        ),
        Panel("Cached users", "In memory.", "short", {"{{instance}}": "nextpick_cached_users"}),
        Panel(
            "Memory",
            "Resident memory of each worker.",
            "bytes",
            {"{{instance}}": "process_resident_memory_bytes and on (instance) nextpick_ready"},
        ),
    ],
    "Recovery": [
        Panel(
            "Partitions",
            "Served by each worker. They should add up to the topics' count.",
            "short",
            {"{{instance}}": "nextpick_partitions"},
        ),
        Panel(
            "Recovery time",
            "The mean time to take over partitions, since the worker started.",
            "s",
            {"{{instance}}": "nextpick_recovery_seconds_sum / nextpick_recovery_seconds_count"},
        ),
        Panel(
            "Faults",
            "Returns to the last checkpoint, and inputs lost to retention, since the start.",
            "short",
            {
                "restarts: {{cause}}": "sum by (cause) (nextpick_restarts_total)",
                "expired inputs": "sum(nextpick_expired_inputs_total)",
            },
        ),
    ],
}
