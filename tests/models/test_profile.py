from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving
from nextpick.models.user import snapshot
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.schemas.events import Event, Request

T0 = 1_699_826_400.0  # Sunday, 22:00 UTC.


def config(model="mru", **more):
    return ModelConfig(Serving((model,)), **more)


def event(second, item="a", **more):
    return Event("u", "app", T0 + second, item=item, **more)


def contexts(events, **more):
    profile, seen = Profile("u", config(**more)), []
    for each in events:
        profile.learn(each, lambda domain, event, context: seen.append(context))
    return seen


def ranked(profile):
    return [(s.item, s.score) for s in profile.reply(Request("u", "app", T0), "").items]


def switched(profile, model):
    return snapshot.load("u", config(model), snapshot.dump(profile))


def test_local_time_is_the_events_then_the_last_known_then_the_zones():
    seen = contexts([event(0), event(1, offset=600), event(2)], zone=ZoneInfo("America/New_York"))
    assert [(c.weekday, c.hour) for c in seen] == [(6, 17), (0, 8), (0, 8)]


def test_the_clock_never_runs_backwards():
    seen = contexts([event(60), event(180), event(120)])
    assert [context.time - T0 for context in seen] == [60, 180, 180]


def test_a_clock_that_is_hours_ahead_does_not_shut_out_later_events():
    events = [event(80_000), *(event(n) for n in range(2 * limits.REMEMBERED_EVENTS))]
    assert len(contexts(events)) == len(events)


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from("ab")), max_size=60))
def test_no_order_of_repeats_is_learned_twice(sent):
    history = [event(100 + n / 10) for n in range(limits.REMEMBERED_EVENTS - 20)]
    profile, learned = Profile("u", config()), []
    for each in history + [event(second, item) for second, item in sent] * 2:
        with suppress(Refusal):
            learned += [(each.time, each.item)] * profile.learn(each)
    assert len(learned) == len(set(learned)) == profile.domains["app"].events_seen
    assert len(learned) >= len(history) + min(20, len(set(sent)))


def test_a_backfill_scattered_over_partitions_is_learned_whole_and_the_history_shrinks_again():
    profile = Profile("u", config())
    assert all(profile.learn(event(n)) for part in range(12) for n in range(part, 3000, 12))
    history = profile.domains["app"].history
    assert len(list(history.since(0))) == 3000
    assert all(profile.learn(event(n)) for n in range(3000, 7000))
    assert len(list(history.since(0))) == limits.REMEMBERED_EVENTS


def test_a_retry_does_not_bring_back_a_removed_item():
    profile = Profile("u", config())
    profile.learn(event(0))
    profile.control(Request("u", "app", T0, action="remove", item="a"))
    assert not profile.learn(event(0))
    assert ranked(profile) == []


def test_a_model_that_rested_keeps_all_it_learned_and_catches_up():
    events = [event(n, "aab"[n % 3] if n < 900 else "c") for n in range(1000)]
    steady, changing = Profile("u", config("cll")), Profile("u", config("cll"))
    for n, each in enumerate(events):
        changing = switched(changing, "mfu") if n == 950 else changing
        steady.learn(each)
        changing.learn(each)
    assert ranked(switched(changing, "cll")) == ranked(steady)


def test_remove_reaches_a_resting_model():
    profile = Profile("u", config("wd"))
    for n in range(9):
        profile.learn(event(n, "old"))
    profile = switched(profile, "mru")
    profile.control(Request("u", "app", T0, action="remove", item="old"))
    profile.learn(event(10, "new"))
    assert ranked(switched(profile, "wd")) == [("new", 1)]


def test_hidden_items_are_limited():
    profile = Profile("u", config())
    for n in range(limits.HIDDEN):
        profile.control(Request("u", "app", T0, action="hide", item=str(n)))
    with pytest.raises(Refusal, match="hide at most"):
        profile.control(Request("u", "app", T0, action="hide", item="one more"))


@given(st.data())
def test_a_damaged_snapshot_is_refused_or_reads_the_same(data):
    profile = Profile("u", config("cll"))
    for n in range(20):
        profile.learn(event(n, "abc"[n % 3]))
    whole = snapshot.dump(profile)
    damaged = bytearray(whole)
    damaged[data.draw(st.integers(1, len(whole) - 1))] ^= data.draw(st.integers(1, 255))
    with suppress(Refusal):
        assert snapshot.dump(snapshot.load("u", profile.config, bytes(damaged))) == whole


def test_a_snapshot_of_a_later_format_stops_everything():
    with pytest.raises(NextpickError, match="upgrade"):
        snapshot.load("u", config(), b"\x02" + snapshot.dump(Profile("u", config()))[1:])
