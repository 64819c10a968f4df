"""How plain users are stored, cached and loaded, also when they are damaged."""

import gc
import weakref
from itertools import groupby

import pytest

from nextpick.models.config import ModelConfig
from nextpick.models.plain.stored import unpack
from nextpick.models.settings import History, Serving
from nextpick.streams.state.layout import HEAD, SNAPSHOT, decode_head, user_key
from tests.rig import Table, contents, stored_profile, usage
from tests.streams.bench import TOPICS, Bench
from tests.streams.plain_users import SETUPS, by_user, established, fail_over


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
