"""Which inputs leave a user plain, and that each gives what a `Profile` gives."""

import json

import pytest

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving
from nextpick.schemas import limits
from nextpick.streams.agents import take
from nextpick.streams.handlers.context import Received
from tests.rig import T0, contents, stored_profile, usage
from tests.streams.bench import NOW, TOPICS, Bench
from tests.streams.plain_users import by_user, established, fail_over, never_plain


def test_a_full_user_evicts_an_item_as_a_profile_does():
    benches = Bench(1), Bench(config=never_plain())
    for bench in benches:
        bench.events([usage("u", n, f"app{n}") for n in range(1000)])
        for n in range(1000, limits.ITEMS + 40):
            bench.checkpoint()
            bench.events(usage("u", n, f"app{n}"), usage("u", n + 0.5, "app999"))
    assert by_user(benches[0]) == by_user(benches[1])
    assert len(benches[0].users.get("u").profile.domains["app"].items.recent) == limits.ITEMS


@pytest.mark.parametrize("length", [1, 2, 7])
@pytest.mark.parametrize(("pinned", "hidden"), [("", "1"), ("31", "0"), ("21", "1"), ("", "01234")])
def test_pinned_and_hidden_items_leave_events_usual(length, pinned, hidden):
    setup = {"serving": Serving(list_length=length)}
    benches = [established(40, config=made(**setup)) for made in (ModelConfig, never_plain)]
    for bench in benches:
        for action, numbers in (("pin", pinned), ("hide", hidden)):
            for number in numbers:
                bench.command(action, item=f"app{number}", second=4000)
        bench.checkpoint()
        bench.users.cached.clear()
        bench.events(*(usage("u", 5000 + 100 * n, f"app{n * n % 5}") for n in range(12)))
    assert by_user(benches[0]) == by_user(benches[1])
    assert benches[0].users.cached["u"].is_open == (len(hidden) == 5)  # An empty list is not usual.


@pytest.mark.parametrize(
    "asked", [{}, {"k": 2}, {"k": 9}, {"k": 5, "fill": True}, {"shown": False}]
)
def test_a_simple_request_does_not_open_the_user(asked):
    benches = [established(config=made()) for made in (ModelConfig, never_plain)]
    for bench in benches:
        fail_over(bench)
        for second in range(30_000, 40_000, 500):
            bench.command("predict", second=second, wifi="home", **asked)
            bench.events(usage("u", second + 5, f"app{second % 3}", wifi="home"))
    assert not benches[0].users.cached["u"].is_open
    assert by_user(benches[0]) == by_user(benches[1])
    ours, theirs = (sorted(bench.metrics.scoreboard.tallies()) for bench in benches)
    assert ours == theirs


@pytest.mark.parametrize("length", [1, 3, 20, 300])
def test_an_array_opens_its_user_only_if_it_is_long(length):
    benches = [established(config=made()) for made in (ModelConfig, never_plain)]
    array = [usage("u", 10**5 - n, f"app{n * n % 5}") for n in range(length)]
    for bench in benches:
        fail_over(bench)
        assert len(bench.events([*array, {"user": "u"}])) == 2
    assert benches[0].users.cached["u"].is_open == (length == 300)
    for bench in benches:
        bench.events(usage("u", 10**6, "app1"))
    assert by_user(benches[0]) == by_user(benches[1])
    ours, theirs = (sorted(bench.metrics.scoreboard.tallies()) for bench in benches)
    assert ours == theirs


@pytest.mark.parametrize("capacity", [0, 5])
@pytest.mark.parametrize("action", ["predict", "hide", "forget"])
def test_a_command_in_an_array_s_pause_loses_nothing(action, capacity):
    benches = [established(config=made()) for made in (ModelConfig, never_plain)]
    value = json.dumps([usage("u", 10**5 + n, f"app{n % 5}") for n in range(20)]).encode()
    for bench in benches:
        bench.users.capacity = capacity
        fail_over(bench)
        steps = take([Received(TOPICS.usage, 0, None, value, NOW, "", [])], bench.context)
        next(steps)
        bench.command(action, item="app1")
        bench.events(usage("other", 0, "a"))
        list(steps)
        bench.checkpoint()
    assert by_user(benches[0]) == by_user(benches[1])
    ours, theirs = (stored_profile(bench.table, "u", bench.config) for bench in benches)
    assert contents(ours) == contents(theirs)
    assert ours.view("app").events_seen == (0 if action == "forget" else 220)


@pytest.mark.parametrize("count", [1, 5, 70])
@pytest.mark.parametrize("delay", [1, 1000])
@pytest.mark.parametrize("between", [lambda _: None, Bench.checkpoint, fail_over])
def test_events_from_a_fast_clock_are_usual_and_known_when_they_come_again(count, delay, between):
    bench, seconds = established(), range(10**5, 10**5 + count)
    fail_over(bench)
    for second in seconds:
        assert bench.events(usage("u", second + 300, "app1"), arrival=T0 + second)
        assert not bench.users.cached["u"].is_open
        between(bench)
    assert not bench.events(usage("u", second + 300, "app1"), arrival=T0 + second + delay)
    assert bench.metrics.duplicates == 1


def test_a_busy_user_is_plain_again_before_any_checkpoint():
    bench = established()
    bench.events(usage("u", 50_000, "new"))
    assert bench.users.cached["u"].is_open
    bench.events(*(usage("u", 10**5 + n, "app1") for n in range(30)))
    assert not bench.users.cached["u"].is_open


def test_a_user_who_is_made_while_a_round_pauses_is_not_made_again():
    bench = established(20)
    values = [usage("u", 50, "late"), usage("v", 1, "a")]
    records = [Received(TOPICS.usage, 0, None, json.dumps(v).encode(), NOW, "", []) for v in values]
    steps = take(records, bench.context)
    next(steps)  # The late event has started a rebuild.
    bench.command("hide", "v", item="a")
    list(steps)
    reply = bench.command("predict", "v")
    assert (reply["events_seen"], reply["items"]) == (1, [])
