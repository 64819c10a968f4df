"""A user is a set of events and commands. All events are synthetic."""

import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.registry import MODELS
from nextpick.models.settings import History, Serving
from nextpick.models.user import export, snapshot
from nextpick.models.user.domain import Outcome
from nextpick.models.user.learned import Learned
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request

T0 = 1_700_000_000.0
ACTIONS = ["hide", "unhide", "pin", "unpin", "dismiss", "add", "undo", "undo", "remove", "forget"]


def config(model="mru", **history):
    return ModelConfig(Serving((model,)), history=History(**history))


def event(second, item="a", **more):
    return Event("u", "app", T0 + second, item=item, **more)


def command(action, second, item="", **more):
    return Request("u", "app", T0 + second, action=action, item=item, **more)


def fed(inputs, made=None):
    profile = Profile("u", made or config())
    for each in inputs:
        try:
            profile.learn(each) if isinstance(each, Event) else profile.control(each)
        except Refusal as refusal:
            assert refusal.reason == "forgotten"
    return profile


def listed(profile, second=10**6, **more):
    return [entry.item for entry in profile.reply(command("predict", second, **more), "").items]


def inputs(chance, count):
    """With ties, retries at other times, fast clocks, and commands of every kind."""
    made, second = [], 0
    for number in range(count):
        second += chance.choice([0, 1, 500, 20_000])
        item, name = chance.choice("abcdefgh"), chance.choice([None, f"e{number}"])
        direction = chance.choice(["outgoing", "outgoing", "missed"])
        new = event(second, item, id=name, direction=direction, offset=60)
        new.wifi = chance.choice([None, "home"])
        if chance.random() < 0.05:
            new.time, new.stamp = new.time + 0.25, new.time + 5000.5 + number
        made.append(new)
        if name and not new.stamp and chance.random() < 0.2:
            made += [msgspec.structs.replace(new, time=new.time + lag) for lag in (50, 100)]
        if chance.random() < 0.15:
            action = chance.choice(ACTIONS if number < count / 2 else ACTIONS[:-1])
            second += 200  # Clear of any retry, whose copies must not lie on both sides.
            event_id = chance.choice([None, f"e{number}"]) if action == "undo" else None
            made.append(command(action, second, item, event_id=event_id))
            second += 1
    return made


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(1, 200))
def test_any_order_with_repeats_gives_the_same_user(model, seed, count):
    chance, results = random.Random(seed), []
    given_ = inputs(chance, count)
    shuffled = chance.sample(given_ * 2, 2 * len(given_))
    for order in (given_, given_[::-1], shuffled, given_[count // 2 :] + given_):
        profile = fed(order, config(model))
        profile.settle(everything=True)
        last = max(each.time for each in given_) - T0
        replies = [profile.reply(command(each, last + 60), "") for each in ("predict", "hide")]
        journal = profile.view("app").entries()
        results.append((journal, list(export.lines(profile)), replies))
    assert all(result == results[0] for result in results)


@given(st.integers(0, 2**32), st.integers(1, 150), st.sampled_from([None, 3.0]))
def test_a_bounded_journal_keeps_the_latest_events_in_any_order(seed, most, days):
    events = [event(n * 3600, f"i{n % 7}") for n in range(400)]
    profile = fed(
        random.Random(seed).sample(events * 2, 800), config(journal_events=most, journal_days=days)
    )
    wanted = [e.time for e in events[-most:] if e.time >= events[-1].time - (days or 99) * 86_400]
    assert [entry.time for entry in profile.domains["app"].entries()] == wanted
    assert profile.domains["app"].journal.size < most + 129
    assert profile.add(event(-1)) == Outcome.BEYOND


def test_stored_size_stops_growing():
    made = config(journal_events=500)
    sizes = [len(snapshot.dump(fed(map(event, range(n)), made))) for n in (640, 6400)]
    assert sizes[1] < 1.1 * sizes[0]


def test_a_late_event_is_a_candidate_at_once_and_never_the_latest():
    profile = fed([*(event(n * 60, "ab"[n % 2]) for n in range(500)), event(-604_800, "old")])
    assert profile.domains["app"].unsettled == 1
    assert listed(profile) == ["b", "a", "old"]


def test_history_that_follows_live_events_is_settled_by_the_next_one():
    events = [event(n * 600, f"i{n * n % 11}") for n in range(1201)]
    mixed = fed(events[800:1200] + events[:800] + events[1200:], config("habit"))
    request = command("predict", 800_000)
    assert mixed.reply(request, "") == fed(events, config("habit")).reply(request, "")


@pytest.mark.parametrize(
    "order",
    [
        lambda events: events[::-1],
        lambda events: random.Random(0).sample(events, len(events)),
        lambda events: [events[n ^ 1] for n in range(len(events))],
        lambda events: [e for pair in zip(events[2000:], events, strict=False) for e in pair],
    ],
    ids=["reversed", "shuffled", "swapped in pairs", "old between live"],
)
def test_no_lateness_replays_more_than_a_fixed_number_of_events_for_each(order, monkeypatch):
    calls, learn, learn_run = [], Learned.learn, Learned.learn_run
    monkeypatch.setattr(Learned, "learn_run", lambda *run: calls.extend(run[1]) or learn_run(*run))
    monkeypatch.setattr(Learned, "learn", lambda *given: calls.append(0) or learn(*given))
    fed(order([event(n) for n in range(4000)]))
    assert 4000 < len(calls) < 14 * 4000


def test_events_of_one_instant_and_devices_that_reuse_ids_are_all_learned():
    same_instant = [event(0, id=str(n)) for n in range(400)]
    devices = [event(start + 90 * n, id=str(n)) for start in (1000, 1100) for n in range(50)]
    assert fed((same_instant + devices) * 2).domains["app"].events_seen == 500


def test_undo_takes_back_the_latest_event_or_the_named_one():
    events = [event(n, item, id=item) for n, item in enumerate("abc")]
    assert listed(fed([*events, command("undo", 5)])) == ["b", "a"]
    assert listed(fed([command("undo", 5), *events])) == ["b", "a"]
    assert listed(fed([*events, command("undo", 5), command("undo", 6)])) == ["a"]
    assert listed(fed([*events, command("undo", 5, id="r"), command("undo", 6, id="r")])) == [
        "b",
        "a",
    ]
    assert listed(fed([*events, command("undo", 5, event_id="a"), events[0]])) == ["c", "b"]
    assert listed(fed([*events, command("undo", 5), command("remove", 6, "c")])) == ["b", "a"]


def test_an_undo_that_comes_first_acts_at_once_on_a_long_history():
    profile = fed([*map(event, range(300)), command("undo", 402), event(400, "wrong")])
    assert (listed(profile), profile.domains["app"].events_seen) == (["a"], 300)


def test_with_undo_the_wanted_item_takes_the_place_of_the_wrong_one():
    chance, picks, undos = random.Random(0), [], []
    for second in range(0, 600_000, 2000):
        if chance.random() < 0.3:
            picks += [event(second, "wrong"), event(second + 3, "wanted")]
            undos.append(command("undo", second + 2))
        else:
            picks.append(event(second, chance.choice("abcdef")))
    assert listed(fed(picks, config("habit")), 610_000)[0] == "wrong"
    corrected = listed(fed(sorted(picks + undos, key=lambda e: e.time), config("habit")), 610_000)
    assert corrected[0] == "wanted" and "wrong" not in corrected


def test_pinned_items_lead_in_the_order_they_were_pinned_and_are_still_learned():
    events = [event(n, item) for n, item in enumerate("abcd")]
    pins = [command("pin", 10, "b"), command("pin", 11, "unused"), event(12, "b"), event(13, "c")]
    profile = fed(events + pins, config("cll"))
    items = profile.reply(command("predict", 20, k=3), "").items
    assert [(e.item, e.pinned) for e in items[:2]] == [("b", True), ("unused", True)]
    assert len(items) == 3 and items[0].probability > 0 and not items[2].pinned
    assert [e.score for e in items] == sorted((e.score for e in items), reverse=True)
    assert listed(profile, candidates=["a", "b"]) == ["b", "a"]
    assert listed(fed([command("unpin", 14, "b"), *events, *pins]))[:3] == ["unused", "c", "b"]


def test_a_dismissed_item_is_back_once_it_is_used_or_its_time_is_up():
    start = [event(0, "a"), event(1, "b"), command("dismiss", 2, "b")]
    assert listed(fed([*start, event(3, "b", direction="missed"), event(1.5, "b")])) == ["a"]
    assert (
        listed(fed([*start, event(3, "b")])) == listed(fed([event(3, "b"), *start])) == ["b", "a"]
    )
    timed = fed([*start, command("dismiss", 3, "b", duration=60)])
    assert (listed(timed, 62), listed(timed, 64)) == (["a"], ["b", "a"])


def test_an_added_item_is_offered_for_some_days():
    profile = fed([*(event(n, f"i{n}") for n in range(20)), command("add", 30, "fresh")])
    items = profile.reply(command("predict", 40), "").items
    assert (len(items), items[-1].item, items[-1].new) == (7, "fresh", True)
    assert listed(profile, 40, k=1) == ["i19"]
    assert "fresh" not in listed(profile, 31 + limits.OFFERED_DAYS * 86_400)


def test_a_forget_between_two_removed_events_leaves_the_same_in_any_order():
    inputs = [event(0), command("remove", 1, "a"), event(20), command("remove", 21, "a")]
    first, last = fed([command("forget", 10), *inputs]), fed([*inputs, command("forget", 10)])
    assert list(export.lines(first)) == list(export.lines(last))
    assert last.domains["app"].controls.gaps == [(T0 + 20, T0 + 20)]


def test_erasures_say_what_they_erased_and_spare_later_events():
    profile = fed(event(n, item) for n, item in enumerate("aabac"))
    assert profile.control(command("remove", 2, "a")).events == 2
    assert listed(profile) == ["c", "a", "b"]
    erased = profile.control(command("forget", 3.5))
    assert (erased.events, erased.items, erased.domains) == (2, 2, ["app"])
    assert listed(profile) == ["c"]
    assert fed([]).control(command("forget", 0)).events == 0
