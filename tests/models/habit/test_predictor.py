"""`habit` with its shipped priors. All events are synthetic."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from nextpick.models.habit.features.transitions import MOST_TRANSITIONS
from nextpick.models.habit.features.window import ROW, WINDOW
from nextpick.models.habit.signals import MOST_SIGNALS
from nextpick.models.habit.state import Room, blank, view
from nextpick.models.user import snapshot
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event
from tests.models.habit.synthetic import (
    DAY,
    HOUR,
    MONDAY,
    ask,
    config,
    hit_rate,
    routine,
    taught,
    tops,
)

GENERAL = "models/habit/priors/general.prior"
LARGEST_STATE = 214_000


def habit(profile, domain="app"):
    return profile.domains[domain].predictors["habit"]


def reasons(profile, *when, **fields):
    return {entry.item: entry.reasons for entry in ask(profile, *when, explain=True, **fields)}


@pytest.mark.parametrize("moment", ["now", "ahead"])
def test_the_top_probability_is_calibrated_from_erratic_users_to_predictable_ones(moment):
    rng, found = np.random.default_rng(0), []
    for skew in np.linspace(1.3, 4, 10):
        times = MONDAY + np.cumsum(rng.lognormal(6, 2, 1500))
        items = rng.zipf(skew, len(times))
        events = [Event("u", "app", t, item=str(i)) for t, i in zip(times, items, strict=True)]
        found += tops(events, moment=moment)
    chances, hits = np.array(found).T
    gaps = np.bincount((chances * 10).astype(int), hits - chances)
    assert np.abs(gaps).sum() / len(found) < 0.03


def test_leaves_more_room_for_something_new_when_the_user_explores():
    def room(share):
        rng = random.Random(0)
        items = [str(n) if rng.random() < share else rng.choice("abc") for n in range(400)]
        events = [Event("u", "app", MONDAY + n * HOUR, item=item) for n, item in enumerate(items)]
        return 1 - sum(entry.probability for entry in ask(taught(events), 0, 400, k=limits.ITEMS))

    assert 0 < room(0) < 0.03
    assert 0.25 < room(0.4) < 0.55


@pytest.mark.parametrize("changed", [("radio", "books"), ("video", "news")])
def test_follows_a_change_of_habit_within_days(changed):
    days = []
    for user in "abcdef":
        found = tops(routine(user, 90) + routine(user, 7, 1, 90, *changed))
        days.append(np.reshape([hit for _, hit in found[-14 * 24 :]], (14, 24)))
    before, after = np.split(np.mean(days, axis=(0, 2)), 2)
    assert after[0] < 0.6 * before.mean()
    assert after[4:].mean() > 0.6 * before.mean()


def test_the_list_for_ahead_knows_what_follows():
    last = Event("u", "app", MONDAY + 30 * DAY + 9 * HOUR, item="camera")
    assert taught([*routine("u", 30), last]).predict_ahead(last, "").items[0].item == "gallery"


def test_adapts_to_a_user_unlike_the_prior():
    # Always the item that has waited longest, in an order that keeps changing.
    rng, queue, events = random.Random(0), list("abcd"), []
    for n in range(800):
        queue.append(queue.pop(0 if rng.random() < 0.8 else 2))
        events.append(Event("u", "app", MONDAY + n * 600, item=queue[-1]))
    fixed = hit_rate(tops(events, None, "habit.adaptation=0"))
    assert hit_rate(tops(events)) > fixed + 0.03


def test_reasons_name_the_hour_and_the_sequence():
    past = routine("u", 30)
    given = reasons(taught(past), 30, 10)
    assert "usual at this time of day" in given["news"]
    assert "usual at this time of day" not in given["video"]
    assert "used often" in given["news"]
    assert all("usual at this place" not in each and 0 < len(each) <= 3 for each in given.values())
    camera = Event("u", "app", MONDAY + 30 * DAY + 9.5 * HOUR, item="camera")
    given = reasons(taught([*past, camera]), 30, 10)
    assert given["gallery"][0] == "tends to follow what was just used"


@pytest.mark.parametrize(
    "places",
    [
        [{"wifi": "home"}, {"wifi": "work"}],
        [{"cell": "c1"}, {"cell": "c2"}],
        [{"latitude": -33.9, "longitude": 18.4}, {"latitude": -33.95, "longitude": 18.5}],
    ],
)
def test_a_place_changes_the_list_and_is_given_as_the_reason(places):
    rng = random.Random(0)
    visits = [rng.randrange(2) for _ in range(400)]
    profile = taught(
        Event("u", "app", MONDAY + n * HOUR, item="ab"[at], **places[at])
        for n, at in enumerate(visits)
    )
    for item, place in zip("ab", places, strict=True):
        top = ask(profile, 0, 400, explain=True, **place)[0]
        assert (top.item, top.reasons[0]) == (item, "usual at this place")


def test_a_missed_call_raises_its_contact_and_is_given_as_the_reason():
    def calls(last):
        rng = random.Random(0)
        for n in range(200):
            time, contact = MONDAY + n * 5 * HOUR, rng.choice("abcdef")
            if rng.random() < 0.3:
                yield Event("u", "call", time - 600, item=contact, direction="missed")
            yield Event("u", "call", time, item=contact, direction="outgoing")
        yield Event("u", "call", MONDAY + 1000 * HOUR - 600, item="f", direction=last)

    missed, dialled = (
        ask(taught(calls(last)), 0, 1000, "call", explain=True, candidates=["f"])[0]
        for last in ("missed", "outgoing")
    )
    assert missed.probability > dialled.probability
    assert "a missed call to return" in missed.reasons
    assert "a missed call to return" not in dialled.reasons


def test_explaining_changes_nothing():
    profile = taught(routine("u", 10))
    state, listed = habit(profile).save(), ask(profile, 10, 9)
    reasons(profile, 10, 9)
    assert (habit(profile).save(), ask(profile, 10, 9)) == (state, listed)


def test_explains_an_item_that_it_never_learned():
    profile = taught(routine("u", 1)[:1])
    context = profile.domains["app"].last
    assert habit(profile).explain(context, [500]) == [["used before"]]


def test_a_new_prior_learns_the_journal_afresh(request):
    events, other = routine("u", 40), request.config.rootpath / GENERAL
    old = taught(events)
    new = snapshot.load("u", config(other), snapshot.dump(old))
    assert ask(new, 40, 10) == ask(taught(events, other), 40, 10) != ask(old, 40, 10)


def test_removing_the_latest_item_does_not_age_the_others_twice():
    past = routine("u", 5)
    later = Event("u", "app", MONDAY + 20 * DAY, item="secret")
    kept, removed = taught([*past, later]), taught([*past, later])
    removed.domains["app"].learned.drop(removed.domains["app"].items.slots["secret"])
    for profile in (kept, removed):
        profile.learn(Event("u", "app", MONDAY + 21 * DAY, item="mail", direction="missed"))
    row = kept.domains["app"].items.slots["secret"] + 1
    kept, removed = view(habit(kept).save()), view(habit(removed).save())
    assert not any(removed.items[row].tobytes())
    assert row not in removed.window.wide[ROW]
    assert (removed.items["features"][:row, 1:] == kept.items["features"][:row, 1:]).all()


def test_state_stays_within_its_stated_bound():
    profile, sizes = taught([]), []
    for n in range(limits.ITEMS + WINDOW):
        place = {"wifi": f"w{n}", "cell": f"c{n}", "latitude": n % 90, "longitude": n / 10}
        profile.learn(Event("u", "app", MONDAY + n, item=f"i{n}", **place))
        sizes.append(len(habit(profile).save()))
    assert sizes[0] < 3000
    largest = blank(0, Room(WINDOW, MOST_TRANSITIONS, MOST_SIGNALS, limits.ITEMS + 1))
    assert sizes[-1] == sizes[-100] == max(sizes) < len(largest) < LARGEST_STATE


def test_refuses_the_state_of_a_later_release():
    model = habit(taught(routine("u", 1)))
    with pytest.raises(NextpickError, match="upgrade"):
        model.load(b"\3" + model.save()[1:])


@pytest.mark.parametrize("place", [{}, {"wifi": "new"}, {"latitude": 10.0, "longitude": 10.0}])
def test_no_place_is_a_reason_where_the_user_has_never_been(place):
    home = {"wifi": "home", "latitude": 50.0, "longitude": 8.0}
    events = [replace(e, **home) if e.item == "news" else e for e in routine("u", 30)]
    given = reasons(taught(events), 30, 10, **place)
    assert all("usual at this place" not in each for each in given.values())


def test_a_contact_who_was_never_called_is_not_said_to_be_used():
    calls = [Event("u", "call", MONDAY + n * HOUR, item="a", direction="missed") for n in range(30)]
    calls += [Event("u", "call", MONDAY + 2 * DAY, item="b", direction="outgoing")]
    assert reasons(taught(calls), 9, 0, "call")["a"] == ["called you before"]
