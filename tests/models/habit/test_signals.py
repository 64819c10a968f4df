"""The caller's own signals, in `habit` and in the app paper's models. All events are synthetic."""

import random

import pytest
from msgspec.structs import replace

from nextpick.models.config import ModelConfig
from nextpick.models.habit.signals import MOST_SIGNALS, SIGNAL
from nextpick.models.habit.state import view
from nextpick.models.settings import Serving
from nextpick.models.user import snapshot
from nextpick.models.user.profile import Profile
from nextpick.schemas.events import Event
from tests.models.habit.synthetic import HOUR, MONDAY, ask, hit_rate, routine, taught, tops


def signalled(events, signals):
    rng = random.Random(0)
    return [replace(event, context=signals(event, rng)) for event in events]


def listening(count=300):
    """`music` goes with headphones, which are only reported when they are in."""
    rng = random.Random(0)
    for n in range(count):
        plugged = rng.random() < 0.2
        item = "music" if plugged else rng.choice(["mail", "mail", "chat"])
        context = {"charging": str(n % 3)} | ({"headphones": "true"} if plugged else {})
        yield Event("u", "app", MONDAY + n * HOUR, item=item, context=context)


def state(profile):
    return profile.domains["app"].predictors["habit"].save()


@pytest.mark.parametrize("model", ["habit", "cll", "nb", "knn"])
def test_a_signal_changes_the_list_for_now_only(model):
    profile = Profile("u", ModelConfig(Serving((model,))))
    events = list(listening(1500))
    for event in events:
        profile.learn(event)
    profile = snapshot.load("u", profile.config, snapshot.dump(profile))
    assert ask(profile, 0, 1500, context={"headphones": "true"})[0].item == "music"
    assert ask(profile, 0, 1500)[0].item != "music"
    assert ask(profile, 0, 1500, context={"screen": "true"})[0].item != "music"
    predictor, last = profile.domains["app"].predictors[model], profile.domains["app"].last
    plugged, plain = (replace(last, signals=s) for s in ({"headphones": "true"}, None))
    assert predictor.rank(plugged, "ahead", 3) == predictor.rank(plain, "ahead", 3)


def test_a_signal_is_a_reason_where_it_is_one():
    given = {"charging": "1", "headphones": "true"}
    music, *others = ask(taught(listening()), 0, 300, context=given, explain=True)
    assert music.reasons[0] == "usual when headphones is true"
    assert not any("when" in why for entry in others for why in entry.reasons)
    assert not any("charging" in why for why in music.reasons)


def test_a_typed_prefix_is_learned_within_days():
    events = signalled(routine("u", 10), lambda event, rng: {"query": event.item[:2]})
    assert hit_rate(tops(events)[72:]) > 0.92 > 0.7 > hit_rate(tops(routine("u", 10))[72:])


@pytest.mark.parametrize(
    "useless",
    [
        lambda event, rng: {name: str(rng.randrange(5)) for name in "abcd"},
        lambda event, rng: {"request": str(event.time)},
        lambda event, rng: {"version": "7"},
    ],
)
def test_a_useless_signal_does_no_harm(useless):
    users = [routine(user, 30) for user in "abc"]
    plain = hit_rate([top for events in users for top in tops(events)])
    assert hit_rate([top for e in users for top in tops(signalled(e, useless))]) > plain - 0.005


def test_state_is_bounded_under_ever_new_names_and_values():
    plain = list(listening(600))
    noisy = [replace(e, context=e.context | {f"n{e.time}": "1", "v": str(e.time)}) for e in plain]
    profile = taught(noisy)
    silent = taught(replace(event, context=None) for event in plain)
    assert len(state(profile)) - len(state(silent)) == MOST_SIGNALS * SIGNAL.itemsize


def test_dropping_an_item_erases_its_counts():
    profile = taught(listening())
    slot = profile.domains["app"].items.slots["music"]
    assert slot + 1 in view(state(profile)).signals["rows"]
    profile.domains["app"].learned.drop(slot)
    assert slot + 1 not in view(state(profile)).signals["rows"]


def test_state_does_not_depend_on_lists_or_on_saving():
    plain, busy = taught(listening(120)), taught([])
    for event in listening(120):
        busy.learn(event, lambda domain, event, context: domain.suggest(context, "now", 3))
        ask(busy, 9, 0, context={"headphones": "false", "charging": "0"})
        busy = snapshot.load("u", busy.config, snapshot.dump(busy))
    assert state(busy) == state(plain)
