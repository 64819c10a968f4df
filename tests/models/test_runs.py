"""Events that are taken in runs give what they give one by one. All events are synthetic."""

import random
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.replay import replay
from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.predictor import Context
from nextpick.models.settings import History, Tuning
from nextpick.models.user.entry import Entry
from nextpick.models.user.items import Items
from nextpick.models.user.learned import Learned, context_of
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.events import Event
from tests.rig import T0, contents


def history(chance, count, items):
    """Nearly in order, with a few ties, retries, fast clocks, calls and other domains."""
    events, time = [], float(T0)
    for number in range(count):
        time += chance.choice([0, *[1, 30, 4000] * 60])
        event = Event("u", "app", time, item=f"app{int(items * chance.random() ** 2)}")
        event.id, event.offset = chance.choice([None, str(number)]), chance.choice([None, 0, 60])
        event.wifi, event.context = chance.choice([None, "x"]), chance.choice([None, {"a": "b"}])
        match chance.randrange(400):
            case 0:
                event.domain = "other"
            case 1:
                event.direction, event.item = "missed", chance.choice(["", "app0", "app1"])
            case 2:
                event.stamp = time + 500
            case 3:
                event.time -= 9000
            case 4 | 5 | 6 if events:
                event.id, event.item = (again := chance.choice(events[-5:])).id, again.item
        events.append(event)
    return events


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 40), st.sampled_from([100, 8192]))
def test_an_import_in_runs_gives_the_same_user(seed, length, kept):
    events = history(random.Random(seed), 600, 40)
    config = ModelConfig(history=History(journal_events=kept))
    singly, in_runs, taken = Profile("u", config), Profile("u", config), 0
    for start in range(0, len(events), length):
        run = events[start : start + length]
        is_added = in_runs.add_run(run, defer=True)
        taken += is_added
        for event in run:
            singly.add(event, defer=True)
            if not is_added:
                in_runs.add(event, defer=True)
    assert taken
    for name, domain in singly.domains.items():
        for field in ("events_seen", "unsettled", "credit", "has_calls"):
            assert getattr(in_runs.domains[name], field) == getattr(domain, field)
    assert in_runs.state().offset == singly.state().offset
    for profile in (singly, in_runs):
        profile.settle(everything=True)
    assert contents(in_runs) == contents(singly)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(1, 200), st.sampled_from([40, 3 * limits.ITEMS]))
def test_models_learn_a_run_as_they_learn_its_events(seed, length, items):
    entries = sorted(map(Entry.of, history(random.Random(seed), 2000, items)), key=Entry.key)
    models = ModelConfig().running("app", False).models
    singly, in_runs = (Learned("app", models, Items(), Context(0.0, 0.0)) for _ in range(2))
    for start in range(0, len(entries), length):
        run = entries[start : start + length]
        singly.is_counted = in_runs.is_counted = True
        if is_at_once := in_runs.takes_at_once(run):
            in_runs.learn_run(run, [entry.offset or 0 for entry in run])
        for learned, entry in product([singly] if is_at_once else [singly, in_runs], run):
            learned.learn(entry, context_of(entry, entry.offset or 0))
        assert (in_runs.is_counted, in_runs.last) == (singly.is_counted, singly.last)
    assert in_runs.items.pack() == singly.items.pack()
    assert in_runs.predictors["habit"].save() == singly.predictors["habit"].save()


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from(["now", "ahead"]), st.sampled_from([None, "app"]))
def test_an_evaluation_in_runs_has_the_same_positions(seed, moment, domain):
    events = sorted(history(random.Random(seed), 3000, 60), key=lambda event: event.time)
    asked = EvaluationSettings(models="habit", moment=moment, domain=domain)
    taken, add_run = [], Profile.add_run
    (trial,) = Plan(asked).trials(Tuning())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Profile, "add_run", lambda *run: taken.append(add_run(*run)) or taken[-1])
        in_runs = replay([events], trial, asked)
        patch.setattr(Profile, "add_run", lambda *run: False)
        singly = replay([events], trial, asked)
    assert any(taken) and not all(taken)
    assert (in_runs.positions, in_runs.events) == (singly.positions, singly.events)
    assert in_runs.confidences["habit"].tobytes() == singly.confidences["habit"].tobytes()


def test_a_run_that_retries_an_event_of_a_closed_segment_is_not_taken():
    profile = Profile("u", ModelConfig())
    for number in range(64):
        profile.add(Event("u", "app", T0 + number, id=str(number), item="a"), defer=True)
    assert not profile.domains["app"].journal.open
    assert not profile.add_run([Event("u", "app", T0 + 100, id="63", item="a")], defer=True)
    assert profile.add_run([Event("u", "app", T0 + 200, id="63", item="a")], defer=True)
