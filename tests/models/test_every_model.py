"""The checks that every registered model must pass. All events are synthetic."""

import itertools
import math
import random
import sys
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.models.config import ModelConfig
from nextpick.models.registry import MODELS, predictor_class
from nextpick.models.settings import Serving, Tuning
from nextpick.models.user import snapshot
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.events import Event, Situation

START = 1_700_000_000.0
MOMENTS = ("now", "ahead")

pytestmark = pytest.mark.parametrize("model", MODELS)


def config(model, *params):
    return ModelConfig(Serving((model,)), Tuning(params))


def stream(seed, count, items=12, start=START):
    rng, clock = random.Random(seed), start
    for _ in range(count):
        clock += rng.choice([1, 40, 900, 30_000])
        place = rng.randrange(4)
        yield Event(
            "u",
            "call",
            clock,
            offset=60,
            latitude=50.0 + place if place else None,
            longitude=8.0 if place else None,
            wifi=rng.choice([None, "home", "work"]),
            cell=rng.choice([None, "c1", "c2"]),
            item=f"i{min(rng.randrange(items), rng.randrange(items))}",
            direction=rng.choice(["outgoing"] * 3 + ["incoming", "missed"]),
            duration=rng.choice([None, 0.0, 75.0]),
        )


def taught(model, events, *params):
    return teach(Profile("u", config(model, *params)), events)


def teach(profile, events):
    for event in events:
        assert profile.learn(event)
    return profile


def ranking(profile, moment="now", limit=limits.ITEMS, later=600):
    domain = profile.domains["call"]
    request = Situation("u", "call", domain.last.time + later, wifi="home")
    context = domain.context(request, 60) if moment == "now" else domain.last
    return domain.suggest(context, moment, limit)


def rankings(profile):
    return [ranking(profile, moment) for moment in MOMENTS]


def remove(profile, item):
    """As when an item makes way for another."""
    learned = profile.domains["call"].learned
    if item in learned.items.slots:
        learned.drop(learned.items.slots[item])


def saved(profile, model):
    return profile.domains["call"].predictors[model].save()


def assert_sound(profile):
    """Every candidate once, best first, with finite scores and probabilities that add up."""
    for listed in rankings(profile):
        assert sorted(e.item for e in listed) == sorted(profile.domains["call"].items.slots)
        scores = [entry.score for entry in listed]
        assert all(map(math.isfinite, scores))
        assert scores == sorted(scores, reverse=True)
        chances = [entry.probability for entry in listed if entry.probability is not None]
        assert len(chances) in (0, len(listed))
        assert all(chance >= 0 for chance in chances)
        assert sum(chances) <= 1.001
        msgspec.json.encode(listed)


steps = st.lists(
    st.tuples(
        st.sampled_from(["outgoing", "outgoing", "incoming", "missed", "remove"]),
        st.sampled_from("abcdef"),
        st.sampled_from([-5000, 0, 0.001, 60, 86_400, 4e7]),
        st.sampled_from([None, -90.0, 0.0, 90.0]),
    ),
    max_size=40,
)


@settings(max_examples=25)
@given(steps)
def test_any_history_gives_sound_lists_and_survives_a_snapshot(model, steps):
    profile, clock = taught(model, stream(0, 1)), START
    for action, item, pause, latitude in steps:
        clock += pause
        if action == "remove":
            remove(profile, item)
        else:
            place = {"latitude": latitude, "longitude": latitude and 2 * latitude}
            profile.learn(Event("u", "call", clock, item=item, direction=action, **place))
        assert_sound(profile)
    restored = snapshot.load("u", profile.config, snapshot.dump(profile))
    assert rankings(restored) == rankings(profile)


def test_an_empty_list_tells_whether_the_model_has_probabilities(model):
    profile = taught(model, stream(1, 1))
    domain, has_them = profile.domains["call"], ranking(profile)[0].probability is not None
    remove(profile, ranking(profile)[0].item)
    for moment in MOMENTS:
        slots, _, chances = domain.rank(model, domain.last, moment, 7)
        assert slots == []
        assert (chances is not None) == has_them


def test_is_deterministic(model):
    first, second = taught(model, stream(2, 300)), taught(model, stream(2, 300))
    assert saved(first, model) == saved(second, model)
    assert rankings(first) == rankings(second)


def test_a_short_list_is_the_start_of_the_long_one(model):
    profile = taught(model, stream(3, 400, items=90))
    for moment in MOMENTS:
        whole = ranking(profile, moment)
        for limit in (1, 7, 60):
            assert ranking(profile, moment, limit) == whole[:limit]


def test_ranking_changes_nothing(model):
    plain, asked = taught(model, stream(4, 200)), Profile("u", config(model))

    def ask_about_this_event(domain, event, context):
        domain.rank(model, context, "now", 3)

    for event in stream(4, 200):
        asked.learn(event, ask_about_this_event)
        before = rankings(asked)
        ranking(asked, later=4e6)
        assert rankings(asked) == before
    assert saved(asked, model) == saved(plain, model)
    assert rankings(asked) == rankings(plain)


def test_other_users_leave_no_mark(model):
    """A pass that `rank` left in shared space must not be used for an item it did not cover."""
    alone, busy = taught(model, stream(4, 60)), taught(model, stream(5, 300, items=40))
    among_others = Profile("u", config(model))

    def rank_for_both(domain, event, context):
        ranking(busy)
        domain.rank(model, context, "now", 3)

    for event in stream(4, 60):
        among_others.learn(event, rank_for_both)
    assert saved(among_others, model) == saved(alone, model)


def test_saving_and_loading_on_the_way_changes_nothing(model):
    plain, restarted = Profile("u", config(model)), Profile("u", config(model))
    for count, event in enumerate(stream(5, 400, items=60)):
        for profile in (plain, restarted):
            profile.learn(event)
            if count % 50 == 49:
                remove(profile, event.item)
        if count % 7 == 0:
            restarted = snapshot.load("u", restarted.config, snapshot.dump(restarted))
            assert rankings(restarted) == rankings(plain)
    assert snapshot.dump(restarted) == snapshot.dump(plain)


def test_ranks_before_it_sees_the_answer(model):
    *past, last = stream(6, 120)
    lists = []

    def observe(domain, event, context):
        lists.append(domain.suggest(context, "now", limits.ITEMS))

    for item, duration in (("i0", 1.0), ("i5", 900.0), ("never seen", None)):
        answer = msgspec.structs.replace(last, item=item, duration=duration, direction="outgoing")
        taught(model, past).learn(answer, observe)
    assert lists[0] == lists[1] == lists[2] != []


def test_ties_go_to_the_more_recent_item(model):
    # These share a time, and only the stored order tells which came last.
    events = [Event("u", "call", START, item=f"i{n}", direction="missed") for n in range(70)]
    profile = taught(model, events)
    for listed in [*rankings(profile), ranking(profile, later=4e8)]:
        keys = [(entry.score, int(entry.item[1:])) for entry in listed]
        assert keys == sorted(keys, reverse=True)


def test_prefers_the_item_that_is_always_chosen(model):
    items = ["a", "b", "c", *["b"] * 40]
    events = [Event("u", "call", START + n, item=i, wifi="home") for n, i in enumerate(items)]
    assert [listed[0].item for listed in rankings(taught(model, events))] == ["b", "b"]


def test_a_reused_slot_is_like_a_fresh_one(model):
    past = list(stream(7, 200))
    past += [Event("u", "call", past[-1].time + n, item="i0", wifi="home") for n in (1, 2, 3)]
    reused, fresh = taught(model, past), taught(model, past)
    slot = reused.domains["call"].items.slots["i0"]
    for profile in (reused, fresh):
        remove(profile, "i0")
    items = fresh.domains["call"].items
    items.counts[slot] = 1  # Keeps it from being used again.
    items.names.append("")
    items.counts.append(0)
    items.times.append(0.0)
    future = [e for e in stream(8, 80, start=past[-1].time) if e.item in {*items.slots, "i0"}]
    for event in future:
        for profile in (reused, fresh):
            profile.learn(event)
        for one, other in zip(rankings(reused), rankings(fresh), strict=True):
            assert [entry.item for entry in one] == [entry.item for entry in other]
            assert [e.score for e in one] == pytest.approx([e.score for e in other], abs=1e-4)
    assert reused.domains["call"].items.slots["i0"] == slot != items.slots["i0"]


def test_joins_late(model):
    unseen = [Event("u", "call", START - 50 + n, item=f"old{n}") for n in range(40)]
    past = [*unseen, *stream(9, 512), Event("u", "call", 2e9, item="new")]
    joined = snapshot.load("u", config(model), snapshot.dump(taught("mru", past)))
    assert_sound(joined)
    assert not any(entry.item.startswith("old") for entry in ranking(joined, limit=3))
    remove(joined, "old39")
    assert_sound(teach(joined, stream(10, 30, items=80, start=2e9)))


def test_continues_from_state_saved_under_other_parameters(model):
    halved = [
        f"{model}.{field.name}={type(field.default)(field.default / 2)}"
        for field in msgspec.structs.fields(predictor_class(model).parameters)
        if isinstance(field.default, int | float)
    ]
    past = list(stream(11, 150))
    for before, after in (([], halved), (halved, [])):
        state = snapshot.dump(taught(model, past, *before))
        profile = snapshot.load("u", config(model, *after), state)
        assert_sound(profile)
        assert_sound(teach(profile, stream(12, 30, start=past[-1].time)))


def novelties(first, count, item):
    for n in range(first, first + count):
        place = {"latitude": n % 80 / 1, "longitude": n / 100, "wifi": f"w{n}", "cell": f"c{n}"}
        yield Event("u", "call", START + n, item=item(n), **place)


def memory_of(profile):
    state = snapshot.dump(profile)
    snapshot.load("u", profile.config, state)
    tracemalloc.start()
    try:
        loaded = snapshot.load("u", profile.config, state)
        return loaded and tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_state_stops_growing_under_ever_new_places(model):
    profile = taught(model, novelties(0, 9000, lambda n: f"i{n % 5}"))
    full = len(saved(profile, model))
    teach(profile, novelties(9000, 3000, lambda n: f"i{n % 5}"))
    assert len(saved(profile, model)) <= full * 1.02 + 64
    assert_sound(profile)


def test_a_user_at_every_limit_stays_small(model):
    count = limits.ITEMS + 100
    profile = taught(model, novelties(0, 2 * count, lambda n: f"i{n // 2}"))
    assert len(ranking(profile)) == limits.ITEMS
    assert memory_of(profile) < 2_000_000
    assert_sound(profile)


def test_work_for_an_event_does_not_grow_with_history(model):
    """Counts the lines of Python that run. Compiled code is held by the bound on state."""
    lines = []

    def count(frame, event, argument):
        lines[-1] += 1
        return count

    events = (Event("u", "call", START + 3600 * n, item=f"i{n % 5}") for n in itertools.count())
    profile, tracer = Profile("u", config(model)), sys.gettrace()
    for more in (600, 5000):
        rankings(teach(profile, itertools.islice(events, more)))
        lines.append(0)
        sys.settrace(count)
        try:
            for event in itertools.islice(events, 24):
                rankings(teach(profile, [event]))
        finally:
            sys.settrace(tracer)
    assert 0 < lines[1] < 1.1 * lines[0]


def test_a_new_user_is_not_allocated_for_the_limits(model):
    assert memory_of(taught(model, stream(13, 50))) < 50_000
