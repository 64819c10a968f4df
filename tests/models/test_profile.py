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


def test_a_new_model_learns_the_whole_journal():
    events = [event(n, "aab"[n % 3] if n < 900 else "c") for n in range(1000)]
    steady, changing = Profile("u", config("cll")), Profile("u", config("cll"))
    for n, each in enumerate(events):
        changing = switched(changing, "mfu") if n == 950 else changing
        steady.learn(each)
        changing.learn(each)
    assert ranked(switched(changing, "cll")) == ranked(steady)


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
        snapshot.load(
            "u", config(), bytes([snapshot.FORMAT + 1]) + snapshot.dump(Profile("u", config()))[1:]
        )
