"""The usual event, taken on the stored bytes, gives what a `Profile` gives."""

import gc
import json
import random
import weakref
from collections import defaultdict
from itertools import groupby
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.plain.domain import PlainDomain
from nextpick.models.plain.stored import unpack
from nextpick.models.settings import History, Serving, Variants
from nextpick.schemas import limits
from nextpick.streams.agents import take
from nextpick.streams.handlers.context import Received
from nextpick.streams.state.layout import HEAD, SNAPSHOT, decode_head, user_key
from nextpick.streams.state.users import Users
from tests.rig import T0, Table, call, contents, stored_profile, usage
from tests.streams.bench import NOW, TOPICS, Bench

USERS = ["u0", "u1", "u2"]
NAMES = [f"app{n}" for n in range(44)] + ['a"b', "a\\b", "a\nb", "é\u2028😀", "\0", "b", "\r"]
ACTIONS = [*["predict"] * 12, *["hide", "pin"] * 3, "unhide", "unpin", "undo", "remove", "dismiss"]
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


def records(chance, count):
    """Runs of records, with topic and arrival. Nearly all are usual, and some not in each way."""
    runs, second, offsets, sent = [], 0, dict.fromkeys(USERS), []
    fast = dict.fromkeys(USERS, 0)
    while len(sent) < count:
        topic = chance.choices(TOPICS.inputs, [10, 3, 2])[0]
        run = []
        for _ in range(1 if topic == TOPICS.commands else chance.randint(1, 8)):
            user, second = chance.choice(USERS), second + chance.choice([0, *[7, 100, 3000] * 30])
            when = second - (chance.random() < 0.01) * chance.randrange(10**5)
            if chance.random() < 0.02:
                fast[user] = chance.choice([0, 0, 50, 5000, 50_000])
            when += fast[user]
            item = NAMES[int(len(NAMES) * chance.random() ** 2)]
            if chance.random() < 0.005:
                offsets[user] = chance.choice([60, -300])
            more = {
                "tz_offset_minutes": offsets[user],
                "id": str(chance.randrange(count * 20)),
                "wifi": chance.choice("xy"),
                "latitude": chance.choice([1.5, 1.6]),
                "longitude": 2.0,
                "context": {chance.choice("pq"): item[-1], "r": True},
            }
            more = {key: value for key, value in more.items() if chance.random() < 0.6}
            if topic == TOPICS.usage:
                run.append(usage(user, when, item, **more))
            elif topic == TOPICS.calls:
                direction = chance.choice(["outgoing", "outgoing", "incoming", "missed"])
                contact = item * (chance.random() > 0.02)
                run.append(call(user, when, contact, direction, duration=second % 50, **more))
            else:
                action = "predict" if user == "u0" else chance.choice(ACTIONS)
                asked = {"k": chance.choice([1, 3, 60]), "fill": True, "shown": False}
                more |= {key: value for key, value in asked.items() if chance.random() < 0.3}
                more |= {"duration": 20_000} if action == "dismiss" else {}
                domain = chance.choice(["app", "app", "call"])
                run.append(usage(user, when, item, command=action, domain=domain, **more))
            sent.append((topic, run[-1]))
        if topic != TOPICS.commands and chance.random() < 0.3:  # As an array for each user.
            run = [own for user in USERS if (own := [e for e in run if e["user"] == user])]
        runs.append((topic, run, T0 + second + 0.5))
        if chance.random() < 0.1:
            topic, again = chance.choice(sent[-chance.choice([3, 100]) :])
            second += chance.choice([1, 100])
            runs.append((topic, [again], T0 + second + 0.5))
    return runs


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


@pytest.mark.parametrize("setup", SETUPS)
@settings(max_examples=4, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([0.05, 0.3, 1.0]))
def test_lists_scores_and_state_are_those_of_a_profile(setup, seed, capacity, checkpoints):
    chance, usual, learn = random.Random(seed), [], PlainDomain.take
    plain = Bench(capacity, config=ModelConfig(**SETUPS[setup]))
    opened = Bench(config=never_plain(**SETUPS[setup]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlainDomain, "take", lambda *given: usual.append(1) or learn(*given))
        for topic, run, arrival in records(chance, 1500):
            for bench in (plain, opened):
                bench.take_all(topic, run, arrival=arrival)
            if chance.random() < checkpoints:
                plain.checkpoint()
            if chance.random() < 0.02:
                fail_over(plain)
    assert len(usual) > 100
    assert by_user(plain) == by_user(opened)
    ours, theirs = (bench.metrics.scoreboard for bench in (plain, opened))
    assert sorted(ours.tallies()) == sorted(theirs.tallies())
    for one, other in zip(sorted(ours.calibration()), sorted(theirs.calibration()), strict=True):
        assert one[:2] == other[:2] and one[2] == pytest.approx(other[2])
    assert plain.metrics.rebuilds == opened.metrics.rebuilds
    for bench in (plain, opened):
        bench.checkpoint()
    for user in USERS:
        expected = contents(stored_profile(opened.table, user, opened.config))
        for table in (plain.table, plain.changelog):
            assert contents(stored_profile(table, user, plain.config)) == expected
        heads = [decode_head(bench.table[HEAD + user_key(user)]) for bench in (plain, opened)]
        assert heads[0].scores == heads[1].scores
    counted = [{k: v for k, v in b.table.items() if k[:1] not in b"hsj"} for b in (plain, opened)]
    assert counted[0] == counted[1]


def established(events=200, **options):
    bench = Bench(**options)
    for n in range(events):
        bench.events(usage("u", 100 * n, f"app{n % 5}"))
        bench.checkpoint()
    return bench


def test_shortcuts_stay_out_of_the_changelog():
    bench, key = established(), HEAD + user_key("u")
    assert decode_head(bench.table[key]).shortcuts
    assert not decode_head(bench.changelog[key]).shortcuts


def unentered(bench):
    stored = unpack(bench.changelog[SNAPSHOT + user_key("u") + bytes(2)]).domains["app"]
    return stored.unentered[0] if stored.unentered else 0


def waiting_for_the_journal():
    """Its latest snapshot was made without opening the user, and has a new item."""
    bench = established(40)
    bench.events([usage("u", 5000 + n, f"rare{n}") for n in range(40)])
    bench.checkpoint()
    bench.events(usage("u", 10_000, "org.secret", id="once"))
    bench.checkpoint()
    assert unentered(bench) == 1
    return bench


def test_most_snapshots_do_not_open_the_user_and_the_journal_never_falls_far_behind():
    bench, waiting = established(40), []
    for n in range(400):
        bench.events(usage("u", 10**4 + 100 * n, f"app{n % 5}"))
        bench.checkpoint()
        waiting.append(unentered(bench))
    snapshots = [count for count, _ in groupby(waiting)]
    assert 0 < snapshots.count(0) < len(snapshots) / 2 and max(waiting) < 100


def test_an_event_that_waits_for_the_journal_is_known_when_it_comes_again():
    bench = waiting_for_the_journal()
    fail_over(bench)
    assert not bench.events(usage("u", 10_030, "org.secret", id="once"))
    assert bench.metrics.duplicates == 1


def test_an_event_that_waits_for_the_journal_is_erased_and_reaches_another_model():
    bench = waiting_for_the_journal()
    other = Bench(config=ModelConfig(Serving(("mru",))), table=bench.changelog)
    reply = other.command("predict")
    assert (reply["events_seen"], reply["items"][0]["item"]) == (81, "org.secret")
    assert bench.command("remove", item="org.secret")["erased"]["events"] == 1
    bench.checkpoint()
    assert not any(b"org.secret" in value for value in bench.table.values())


def test_a_user_who_is_not_cached_ends_as_one_who_is():
    benches = [waiting_for_the_journal() for _ in range(2)]
    benches[0].users.capacity = 0
    benches[0].users.cached.clear()
    for bench in benches:
        for n in range(300):
            bench.events(usage("u", 20_000 + 50 * n, f"rare{n * n % 47}", context={"c": n % 3}))
            bench.checkpoint()
    assert not benches[0].users.cached
    assert by_user(benches[0]) == by_user(benches[1])
    assert contents(stored_profile(benches[0].table, "u")) == contents(
        stored_profile(benches[1].table, "u")
    )


def test_the_cache_of_a_partition_that_was_given_up_is_freed():
    bench = established(40)
    assert bench.users.cached
    users = weakref.ref(bench.users)
    del bench
    gc.collect()
    assert users() is None


def test_another_model_rebuilds_a_plain_user_from_the_journal():
    config = ModelConfig(Serving(("mfu",)))
    bench = Bench(config=config, table=established().table)
    (listed,) = bench.events(usage("u", 10**5, "app3"))
    assert [entry["score"] for entry in listed["items"]] == [41, 40, 40, 40, 40]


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


def test_events_past_the_bound_by_age_leave_the_store_with_the_next_one():
    bench = established(config=ModelConfig(history=History(journal_days=1)))
    assert any(key[:1] == b"j" for key in bench.table)
    bench.events(usage("u", 5 * 86_400, "app1"))
    bench.checkpoint()
    assert not any(key[:1] == b"j" for key in bench.table)


def test_a_damaged_user_is_refused_and_the_others_of_the_round_go_on():
    bench = established()
    bench.events(usage("v", 0, "a"))
    bench.checkpoint()
    key = SNAPSHOT + user_key("u") + bytes(2)
    for at in range(1, len(bench.table[key]), 97):
        table = Table(bench.table)
        table[key] = table[key][:at] + bytes([table[key][at] ^ 1]) + table[key][at + 1 :]
        outputs = Bench(table=table).take_all(TOPICS.usage, [usage(u, 10**5, "a") for u in "uv"])
        assert [each.get("reason") for each in outputs] == ["unreadable_state", None]


@pytest.mark.parametrize("setup", ["default", "trial"])
def test_no_damage_to_a_head_stops_the_worker_or_a_forget(setup):
    config, key = ModelConfig(**SETUPS[setup]), HEAD + user_key("u")
    whole = established(config=config).changelog
    heads = [whole[key][:at] for at in range(1, len(whole[key]), 3)]
    for at, byte in enumerate(whole[key][1:], 1):
        heads.append(whole[key][:at] + bytes([byte ^ 0x81]) + whole[key][at + 1 :])
    reasons = set()
    for head in heads:
        bench = Bench(config=config, table=whole | {key: head})
        for n in range(30):
            reasons |= {each.get("reason") for each in bench.events(usage("u", 10**5 + n, "app1"))}
            bench.checkpoint()
        assert bench.command("forget")["events_seen"] == 0
    assert "unreadable_state" in reasons


def test_a_full_cache_keeps_its_users_until_another_comes_twice():
    table = Table()
    for name in "abc":
        bench = Bench(table=table)
        bench.events([usage(name, n, "app") for n in range(20)])
        bench.checkpoint()
        table = bench.table
    bench = Bench(2, table=table)
    for second, (name, cached) in enumerate(zip("abcc", ["a", "ab", "ab", "bc"], strict=True), 50):
        bench.events(usage(name, second, "app"))
        assert "".join(bench.users.cached) == cached
    assert bench.command("predict", "c")["events_seen"] == 22
