"""What live accuracy counts. All events are synthetic."""

from itertools import islice

import msgspec
import pytest

import nextpick
from nextpick.schemas import synthetic
from tests.rig import T0
from tests.streams.bench import Bench

EVENTS = [
    msgspec.to_builtins(event.record())
    for event in islice(synthetic.events(3), 900)
    if event.domain == "app"
]


def played(*requests):
    """Before each selection, the client sends these requests."""
    bench = Bench()
    for event in EVENTS:
        place = {"wifi": event["wifi"], "tz_offset_minutes": 0}
        for fields in requests:
            bench.command("predict", event["user"], event["timestamp"] - T0, **place, **fields)
        bench.events(event)
    return bench


def recall(bench, n):
    """As the dashboard computes it."""
    series = {"role": "served", "n": str(n)}
    hits, eligible = (
        bench.figure(name, **series) - bench.figure(name, moment="candidates", **series)
        for name in ("hits_total", "eligible_selections_total")
    )
    assert hits / eligible == pytest.approx(bench.figure("recall", model="habit", n=str(n)))
    return hits / eligible


@pytest.mark.parametrize(("moment", "requests"), [("ahead", []), ("now", [{}])])
def test_recall_equals_that_of_evaluate_pooled(moment, requests, tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_bytes(msgspec.json.Encoder().encode_lines(EVENTS))
    positions = nextpick.evaluate(log, models=["habit"], moment=moment).by_event
    positions = positions[positions["model"] == "habit"]["position"]
    bench = played(*requests)
    for n in (1, 6):
        assert recall(bench, n) == pytest.approx(positions.between(1, n).mean())


def test_short_and_unshown_lists_do_not_lower_recall():
    asks, prelaunches = played({"k": 5}), played({"k": 5}, {"k": 1, "shown": False})
    assert recall(prelaunches, 5) == recall(asks, 5) == recall(played({}), 5)
    # Only each user's first selection, which had no list at all.
    assert asks.figure("eligible_selections_total", role="served", n="6") == 3


def test_lists_of_candidates_are_counted_apart():
    bench = played({"candidates": ["chat", "mail"]})
    assert bench.figure("selections_total", role="served", moment="candidates") == len(EVENTS) - 3
    assert recall(bench, 1) == 0


def test_only_selections_that_a_list_could_have_served_are_scored():
    own, bench = [event for event in EVENTS if event["user"] == "user0"], Bench()
    bench.events(own[50:100], own[100:150], *own[:50])
    assert bench.figure("events_total") == 150
    assert bench.figure("selections_total", role="served") == 1
