"""Small cases worked out from each model's formula."""

from collections import Counter
from math import exp, log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.models.baselines import cll, pairs, window
from nextpick.models.baselines.contextual import ABSENT, CLOCK_VALUES, HASHED
from nextpick.models.config import ModelConfig
from nextpick.models.predictor import Context
from nextpick.models.registry import Model
from nextpick.models.settings import Serving, Tuning
from nextpick.models.user.items import Items
from nextpick.models.user.learned import Learned, context_of
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event

MONDAY = 1_704_067_200  # 2024-01-01 00:00 UTC.
HOUR, DAY = 3600, 86_400


def at(seconds, item, **fields):
    return Event("u", "app", MONDAY + seconds, item=item, **fields)


def each_second(items, start=0, **fields):
    return [at(start + n, item, **fields) for n, item in enumerate(items)]


def listed(model, events, now, *params, **place):
    profile = Profile("u", ModelConfig(Serving((model,)), Tuning(params)))
    for event in events:
        profile.learn(event)
    context = Context(MONDAY + now, MONDAY + now, **place)
    return profile.domains["app"].suggest(context, "now", limits.ITEMS)


def scores(*arguments, **place):
    return {entry.item: entry.score for entry in listed(*arguments, **place)}


def test_mru_and_mfu():
    events = each_second("aabcbd")
    assert list(scores("mru", events, 9)) == ["d", "b", "c", "a"]
    assert list(scores("mfu", events, 9).items()) == [("b", 2), ("a", 2), ("d", 1), ("c", 1)]


def test_wd_fades_only_the_others():
    fade = exp(-0.1)
    expected = {"a": 2 * fade + 1, "b": fade}
    assert scores("wd", each_second("aaba"), 9) == pytest.approx(expected)
    assert scores("wd", each_second("aaba"), 9, "wd.decay=0") == {"a": 3, "b": 1}


def test_frecency_halves_in_thirty_days():
    events = [at(0, "a"), at(30 * DAY, "a"), at(60 * DAY, "b")]
    assert scores("frecency", events, 60 * DAY) == pytest.approx({"a": 0.75, "b": 1})
    assert scores("frecency", events, 90 * DAY) == pytest.approx({"a": 0.375, "b": 0.5})


def test_fr():
    now = 20 * DAY
    events = [
        at(4.9 * DAY, "old"),
        at(5.1 * DAY, "a"),
        at(6 * DAY, "a"),
        at(now - 13 * HOUR, "a"),
        at(now - 3 * HOUR, "b", direction="missed"),
    ]
    expected = {"old": 0, "a": 0.5 * 3 / 4, "b": 0.5 / 4 + 0.5 * 9 / 12}
    assert scores("fr", events, now) == pytest.approx(expected)
    assert scores("fr", events, now + 0.5 * DAY)["a"] == pytest.approx(0.5 * 2 / 3)


def test_rfp():
    events = [
        *each_second("aaaa", 23 * HOUR),
        *each_second("bbb", 6 * DAY + 5 * HOUR),
        *each_second("cc", 7 * DAY + 12 * HOUR),
        at(8 * DAY + 17 * HOUR, "d"),
    ]
    # Recency, rank overall, rank in the last 12 hours, and the peak's distance from 01:00.
    expected = {"a": 0 + 7 + 0 + 7, "b": 3 + 7 + 0 + 4, "c": 4 + 7 + 0 + 0, "d": 5 + 5 + 7 + 2}
    assert scores("rfp", events, 9 * DAY + HOUR) == expected


@pytest.mark.parametrize(("hour", "points"), [*enumerate([7, 7, 7, 4, 4, 4, 3, 2, 2, 0, 0])])
def test_rfp_takes_the_earliest_of_equal_peaks(hour, points):
    events = [at(12 * HOUR, "a"), at(DAY, "a")]
    assert scores("rfp", events, 9 * DAY + hour * HOUR) == {"a": 7 + points}


def test_rfp_points_by_rank():
    events = each_second("abcdefghijklmnop")
    alone = "rfp.recency_days=0", "rfp.peak_points=0:0"
    assert list(scores("rfp", events, DAY, *alone).values()) == [7] * 3 + [5] * 4 + [3] * 8 + [0]
    assert list(scores("rfp", events, DAY, *alone, "rfp.top_points=1:9").values())[:2] == [9, 0]


def test_nb():
    events = [at(0, "a", wifi="home"), at(HOUR, "a"), at(7 * HOUR, "b", direction="incoming")]
    # With a: the quarter twice, the hour once, the weekday and the Wi-Fi never, nor the last two.
    together = [2, 1, 0, 0, 0, 0]
    expected = {
        "a": log(3) + sum(log((count + 0.1) / 4) for count in together),
        "b": log(1) + 6 * log(0.1 / 2),
    }
    assert scores("nb", events, DAY, wifi="work") == pytest.approx(expected)


@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.integers(1, 30), st.booleans()), min_size=1),
    st.integers(1, 6),
    st.integers(1, 12),
)
def test_knn_agrees_with_a_plain_search(steps, k, history):
    def values(hour, at_home, before):
        clock = {("quarter", hour % 24 // 6), ("hour", hour % 24), ("day", hour // 24 % 7)}
        return clock | set(enumerate(before[:-3:-1])) | ({"home"} if at_home else set())

    events, cases, hour = [], [], 0
    for item, pause, at_home in steps:
        hour += pause
        cases.append((values(hour, at_home, [event.item for event in events]), item))
        events.append(at(hour * HOUR, item, wifi="home" if at_home else None))
    now = values(hour, True, [event.item for event in events])
    votes = Counter({item: 0 for item, _, _ in steps})
    for shared, item in sorted(cases[::-1][:history], key=lambda case: -len(case[0] & now))[:k]:
        votes[item] += len(shared & now)
    params = f"knn.k={k}", f"knn.history={history}"
    assert scores("knn", events, hour * HOUR, *params, wifi="home") == dict(votes)


def test_cll_first_steps():
    # Alone, a is certain, so nothing moves. Then b joins at even odds, and each of its features
    # gains half the rate, while a's lose it: the bias, three of the clock, and "after a".
    half = 10**-1.5 / 2
    got = listed("cll", each_second("ab"), 2)
    b, a = 4 * half - half, -4 * half  # b was used 1 event ago, as a was when it lost.
    assert [(e.item, e.score) for e in got] == [("b", pytest.approx(b)), ("a", pytest.approx(a))]
    assert got[0].probability == pytest.approx(exp(b) / (exp(a) + exp(b)))


@given(st.integers(0, 2**32), st.sampled_from([(1, 3, 1), (0, 2, 4), (2, -1, -1)]))
def test_cll_steps_along_the_gradient(seed, trail):
    rng = np.random.default_rng(seed)
    theta, rows, candidates = rng.normal(size=33), np.array([0, 2, 5]), np.array([4, 1, 0, 2, 3])
    chosen = int(rng.integers(5))

    def arguments(theta):
        return theta[:30].reshape(6, 5), rows, theta[30:], trail, candidates

    def log_likelihood(theta):
        totals = cll.scores.py_func(*arguments(theta))
        return totals[list(candidates).index(chosen)] - log(np.exp(totals).sum())

    numeric = [
        (log_likelihood(theta + nudge) - log_likelihood(theta - nudge)) / 2e-5
        for nudge in np.eye(len(theta)) * 1e-5
    ]
    moved = theta.copy()
    cll.step(*arguments(moved), chosen, 0.25)
    assert (moved - theta) / 0.25 == pytest.approx(numeric, abs=1e-6)


@pytest.mark.parametrize("model", ["nb", "knn", "cll"])
@pytest.mark.parametrize(
    ("here", "there"),
    [
        ({"wifi": "x"}, {"cell": "x"}),
        ({"cell": "x"}, {"cell": "y"}),
        ({"latitude": 50.0, "longitude": 8.0}, {"latitude": 50.02, "longitude": 8.0}),
    ],
)
def test_context_models_tell_places_apart(model, here, there):
    items = "aabb" * 30 + "abab" * 15 + "aaabbb" * 10 + "cc"
    events = [at(n, item, **{"a": here, "b": there, "c": {}}[item]) for n, item in enumerate(items)]
    for place, winner, loser in ((here, "a", "b"), (there, "b", "a")):
        got = scores(model, events, 999, **place)
        assert got[winner] > got[loser]


@pytest.mark.parametrize("model", ["knn", "cll"])
def test_context_models_do_not_train_on_incoming_calls(model):
    assert scores(model, each_second("aab", direction="incoming"), 9) == {"b": 0, "a": 0}


def test_the_matrix_gives_up_the_value_trained_on_longest_ago():
    matrix = pairs.PairMatrix()
    for n in range(limits.PLACES + 1):
        rows = matrix.claim([HASHED, ABSENT, HASHED + 1 + n], 1)
        matrix.numbers[rows, 0] += 1
    assert matrix.find([HASHED + 1, HASHED + 2]) == matrix.find([])
    kept = matrix.find([HASHED, HASHED + 3, HASHED + 1 + limits.PLACES])[1:]
    assert matrix.numbers[kept, 0].tolist() == [limits.PLACES + 1, 1, 1]
    rows = matrix.claim([HASHED], limits.ITEMS)
    assert matrix.numbers.size == pairs.MOST_PAIRS
    assert rows[1] >= CLOCK_VALUES
    assert matrix.numbers[rows[1], 0] == limits.PLACES + 1


def test_a_window_keeps_its_latest_events():
    events = window.Window()
    for n in range(window.MOST_EVENTS + 3):
        events.add(int(n >= 5), float(n), start=0.0)
    assert events.since(0.0, 3) == [2, window.MOST_EVENTS - 2, 0]


@pytest.mark.parametrize(
    "param",
    [
        "cll.rate=nan",
        "cll.rate=-1",
        "knn.k=0",
        "knn.k=1.5",
        "fr.recency_hours=0",
        "rfp.top_points=3",
    ],
)
def test_a_bad_parameter_is_named(param):
    with pytest.raises(NextpickError, match=param.partition("=")[0].partition(".")[2]):
        ModelConfig(Serving(("mru",)), Tuning((param,)))


def predictor(model, events, late=()):
    learned = Learned("app", {model: Model.named(model)}, Items(), Context(0.0, 0.0))
    for event in [*(event for event in events if event not in late), *late]:
        learned.learn(event, context_of(event, 0))
    return learned


def by_name(learned, model):
    slots, found, _ = learned.predictors[model].rank(learned.last, "now", 9)
    return {learned.items.names[slot]: score for slot, score in zip(slots, found, strict=True)}


@pytest.mark.parametrize("model", ["frecency", "wd", "fr", "rfp"])
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.booleans()), max_size=40), st.randoms())
def test_counting_models_learn_late_events_exactly(model, steps, rng):
    events = [at(n * 9 * HOUR, item) for n, (item, _) in enumerate([*steps, ("a", False)])]
    late = [event for event, (_, is_late) in zip(events, steps, strict=False) if is_late]
    rng.shuffle(late)
    expected = pytest.approx(by_name(predictor(model, events), model))
    assert by_name(predictor(model, events, late), model) == expected


@pytest.mark.parametrize("model", ["nb", "knn", "cll"])
def test_context_models_learn_a_late_event_and_keep_their_trail(model):
    events = each_second("b" * 30 + "aca")
    learned = predictor(model, events, late=events[:30])
    assert (
        learned.predictors[model].pack() != predictor(model, events[30:]).predictors[model].pack()
    )
    if model != "nb":  # It holds it against b that it has never followed a or c.
        assert next(iter(by_name(learned, model))) == "b"
    assert learned.predictors[model].trail == [learned.items.slots[item] for item in "aca"]
