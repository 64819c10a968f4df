"""Long memory, and late events. All events are synthetic, as are the files in `cases`."""

import random
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.logs.reader import read_logs
from nextpick.models.habit.features import item_features, transitions
from nextpick.models.habit.features.window import BUCKET, GAP, KIND, PAUSE, ROW, WINDOW
from nextpick.models.habit.state import view
from nextpick.models.predictor import MISSED, SELECTED, Context
from nextpick.schemas.events import Event, Request
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale
from tests.models.habit.synthetic import DAY, HOUR, MONDAY, alone, ask, taught


def case(name):
    return read_logs([Path(__file__).parent / "cases" / name], Normaliser(Locale())).events


def listed(events, time, domain="app"):
    profile = taught(event for event in events if event.time < time)
    reply = profile.reply(Request("u", domain, time, k=99, explain=True), "")
    return {entry.item: entry for entry in reply.items}


def test_a_weekly_routine_is_offered_on_its_day_only():
    events, sunday = case("weekly-routine.csv"), datetime.fromisoformat("2024-04-07T09:53Z")
    on_the_day, before = (listed(events, sunday.timestamp() - days * DAY) for days in (0, 1))
    assert "sunday" in list(on_the_day)[:3]
    assert "usual on this day of the week" in on_the_day["sunday"].reasons
    assert "sunday" not in list(before)[:5]
    assert "usual on this day of the week" not in before["sunday"].reasons


@pytest.mark.parametrize(("a_day", "slack"), [(15, 0.5), (100, 0.2), (200, 0.1)])
def test_a_weekly_routine_is_remembered_beyond_the_window(a_day, slack):
    rng = np.random.default_rng(a_day)
    hours = rng.integers(94, size=94 * a_day) * 24 + rng.uniform(7, 23, 94 * a_day)
    plan = [(hour, f"app{rng.zipf(1.5) % 40}") for hour in hours]
    plan += [((7 * n + 3) * 24 + 19 + rng.uniform(-slack, slack), "quiz") for n in range(13)]
    profile = taught(Event("u", "app", MONDAY + h * HOUR, item=item) for h, item in sorted(plan))
    thursday, friday = ([entry.item for entry in ask(profile, day, 19)] for day in (94, 95))
    assert "quiz" in thursday[:3]
    assert "quiz" not in friday[:3]


def test_a_caller_who_is_never_called_back_stays_low_and_a_friend_does_not():
    events = case("never-returned-caller.csv")
    then = events[-1].time
    assert listed(events, then + 60, "call")["spam"].probability < 0.1
    missed = Event("u", "call", then + HOUR, item="B", direction="missed")
    assert next(iter(listed([*events, missed], then + HOUR + 60, "call"))) == "B"


def counts(model):
    user = view(model.save())
    table = user.transitions[: user.header["transitions"]]
    assert (np.diff(table["key"].astype(int)) > 0).all()
    found = Counter()
    for key, count in table.tolist():
        fields = (transitions.SECOND_LAST, transitions.LAST, transitions.CHOSEN)
        found[tuple((key >> field) % transitions.SLOTS for field in fields)] += count
    return found


@settings(max_examples=30)
@given(st.lists(st.sampled_from([0, 1, 2, 1023]), max_size=120), st.sampled_from([0, 1023, 5]))
def test_transitions_agree_with_a_plain_count(slots, dropped):
    model = alone((slot, 40 * n) for n, slot in enumerate(slots))
    triples = Counter(zip(slots[:1] + slots, slots, slots[1:], strict=False))
    assert counts(model) == triples
    model.drop(dropped)
    assert counts(model) == {key: n for key, n in triples.items() if dropped not in key}


def test_transitions_are_bounded_and_keep_what_is_frequent():
    rng = random.Random(0)
    slots = [slot for _ in range(4000) for slot in (*rng.choices(range(3, 99), k=3), 0, 1, 2)]
    found = counts(alone((slot, n) for n, slot in enumerate(slots)))
    assert 0.8 * transitions.MOST_TRANSITIONS < len(found) <= transitions.MOST_TRANSITIONS
    assert found.most_common(1)[0][0] == (0, 1, 2)


def test_an_old_sequence_gives_way_to_a_new_one():
    plan = [(0, 1 if day < 300 else 2, 3 + day % 5) for day in range(450)]
    events = ((s, day * DAY + n) for day, slots in enumerate(plan) for n, s in enumerate(slots))
    after = Counter()
    for (_, last, chosen), count in counts(alone(events)).items():
        after[last, chosen] += count
    assert after[0, 2] > after[0, 1]


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(1, 99_999)), min_size=2, max_size=40),
    st.randoms(),
)
def test_late_events_take_their_places(steps, rng):
    slots, pauses = zip(*steps, strict=True)
    *earlier, latest = events = list(zip(slots, np.cumsum(pauses).tolist(), strict=True))
    late = rng.sample(earlier, rng.randint(1, len(earlier)))
    model = alone(event for event in events if event not in late)
    for slot, time in late:
        model.learn_late(slot, SELECTED, None, Context(MONDAY + time, MONDAY + time))
    ours, right = view(model.save()), view(alone(events).save())
    count, rows = len(events), right.header["rows"]
    assert ours.header["clock"] == MONDAY + latest[1]
    assert (ours.window.wide[:, : count + 1] == right.window.wide[:, : count + 1]).all()
    assert (ours.window.narrow[PAUSE, :count] == right.window.narrow[PAUSE, :count]).all()
    for name in ("RANK", "SINCE_EVENT", "SINCE_FIRST", "EVENTS_SINCE", "SELECTIONS", "EVENTS_WEEK"):
        found, expected = (
            u.items["features"][:rows, getattr(item_features, name)] for u in (ours, right)
        )
        assert found == pytest.approx(expected, rel=0.02), name


def test_a_late_event_is_related_to_its_neighbours():
    events = [(slot, 100 * n) for n, slot in enumerate([0, 1, 2, 0, 1, 0, 2, 1])]
    model = alone(events[:5] + events[6:])
    model.learn_late(0, SELECTED, None, Context(MONDAY + 500, MONDAY + 500))
    ours, right = (view(each.save()).window.narrow for each in (model, alone(events)))
    assert (ours[[BUCKET, GAP], :9] == right[[BUCKET, GAP], :9]).all()


def test_an_event_from_before_the_window_is_only_counted():
    model = alone((n % 3, DAY + n) for n in range(WINDOW + 5))
    before = view(model.save())
    model.learn_late(7, MISSED, None, Context(MONDAY, MONDAY))
    after = view(model.save())
    assert (after.window.wide[ROW] == before.window.wide[ROW]).all()
    assert not after.window.narrow[KIND].any()
    assert after.items["features"][8, item_features.RANK] == 4
    assert after.items["features"][8, item_features.RECEIVED] == pytest.approx(1, abs=0.02)
