"""Plain users for tests, and the same users kept as profiles to compare them with."""

import json
from collections import defaultdict
from zoneinfo import ZoneInfo

from nextpick.models.config import ModelConfig
from nextpick.models.settings import History, Serving, Variants
from nextpick.schemas import limits
from nextpick.streams.state.users import Users
from tests.rig import Table, usage
from tests.streams.bench import Bench

SETUPS = {
    "default": {},
    "short journal": {"history": History(journal_events=100), "serving": Serving(list_length=2)},
    "by age": {"history": History(journal_days=2), "zone": ZoneInfo("Asia/Tehran")},
    "long lists": {"serving": Serving(list_length=limits.LIST_LENGTH)},
    "trial": {"variants": Variants(("b=habit,adaptation=2",), ("b",), 0.5)},
}


def never_plain(**setup):
    config = ModelConfig(**setup)
    for arms in config._arms.values():
        for running in arms:
            running.is_plain = False
    return config


def by_user(bench):
    lists = defaultdict(list)
    for _, value, _, key, _ in bench.sent:
        lists[key].append(json.loads(value))
    return lists


def fail_over(bench):
    """As a worker on an empty disk has the users: without their shortcuts."""
    bench.checkpoint()
    bench.table = Table(bench.changelog)
    bench.users = Users(bench.table, bench.config, bench.users.capacity, bench.metrics)
    bench.context.users = bench.users


def established(events=200, **options):
    bench = Bench(**options)
    for n in range(events):
        bench.events(usage("u", 100 * n, f"app{n % 5}"))
        bench.checkpoint()
    return bench
