"""The harness, on synthetic events."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.models import measures
from nextpick.models.config import ModelConfig
from nextpick.models.evaluation import statistics, text
from nextpick.models.evaluation.outcomes import Outcomes
from nextpick.models.evaluation.parallel import spread
from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.results import run, silently
from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.evaluation.summary import resampled_means
from nextpick.models.evaluation.survey import Pair, survey
from nextpick.models.evaluation.verdict import lead_by_chance
from nextpick.models.habit.training import fit as training
from nextpick.models.registry import MODELS
from nextpick.models.settings import Serving, Tuning
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event, Request

START = 1_704_067_200


def uses(items, user="u", domain="app", start=0, **fields):
    return [
        Event(user, domain, START + 60 * n, item=item, **fields)
        for n, item in enumerate(items, start)
    ]


def crowd(users, count):
    rng = random.Random(0)
    events = [
        Event(f"u{user}", "call", START + rng.random() * 3e6, item=item, direction=direction)
        for user in range(users)
        for item, direction in zip(
            rng.choices("abcdefghij", range(1, 11), k=count),
            rng.choices(["outgoing", "outgoing", "missed"], k=count),
            strict=True,
        )
    ]
    return sorted(events, key=lambda event: event.time)


def evaluated(events, models="mru", tuning=None, **settings):
    return run(events, Plan(EvaluationSettings(models, **{"jobs": 1} | settings), tuning))


def summaries(*arguments, **settings):
    summary = evaluated(*arguments, **settings).summary
    return {label: summary.scores(label) for label in summary.outcomes.positions}


def test_the_app_papers_table_4():
    positions = range(1, 8)
    assert [measures.recall(h, 6) for h in positions] == [1, 1, 1, 1, 1, 1, 0]
    # The paper cuts its figures off after two decimals.
    assert [int(100 * measures.dcg(h)) for h in positions] == [100, 100, 63, 50, 43, 38, 35]
    assert [measures.reciprocal_rank(h) for h in positions] == [1 / h for h in positions]


def test_first_uses_are_misses_and_users_weigh_the_same():
    events = uses("abcaa") + uses("xx", "v")
    assert evaluated(events).outcomes.positions["mru"].tolist() == [0, 0, 0, 3, 1, 0, 1]
    estimates = summaries(events)["mru"]
    assert estimates["mrr"] == pytest.approx(((1 / 3 + 1) / 5 + 1 / 2) / 2)
    assert estimates["recall@1"] == pytest.approx((1 / 5 + 1 / 2) / 2)


def test_incoming_calls_are_evidence_and_not_scored():
    events = uses("ab", direction="incoming") + uses(["a", ""], start=2, direction="outgoing")
    assert evaluated(events).outcomes.positions["mru"].tolist() == [2]


def test_the_last_fifth_is_scored_after_learning_the_rest():
    scored = evaluated(uses("abcdefghab") + uses("x", "v"), protocol="last20").scored
    assert scored.positions["mru"].tolist() == [8, 8, 0]


def test_min_events_counts_selections_that_were_learned():
    twice = uses("ab", "repeater")
    events = uses("abc") + uses("abc", "callee", direction="missed") + twice + twice
    finished = evaluated(events, min_events=3)
    assert list(finished.outcomes.users) == ["u"]
    assert finished.users_left_out == 2
    with pytest.raises(NextpickError, match="lower --min-events"):
        evaluated(events, min_events=4)


def test_repeats_and_refusals_are_counted_once():
    many = [e for n in range(limits.DOMAINS + 2) for e in uses("a", domain=f"d{n}")]
    finished = evaluated(many + many[:1], "wd", sweep=("wd.decay=1,2",))
    assert finished.unlearned == {"repeat": 1, "over_limit": 2}
    assert "Not learned: 2 refused as over_limit, 1 repeat." in text.facts(finished)


def test_domains_have_their_own_candidates():
    events = uses("aa") + uses("aba", domain="site", start=2)
    assert evaluated(events).outcomes.positions["mru"].tolist() == [0, 1, 0, 0, 2]
    assert evaluated(events, domain="site").outcomes.positions["mru"].tolist() == [0, 0, 2]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("moment", ["now", "ahead"])
def test_scores_the_list_that_is_served(model, moment):
    events, expected, names = crowd(1, 150), [], []
    profile = Profile("u0", ModelConfig(Serving((model,), limits.LIST_LENGTH)))
    for event in events:
        if moment == "now":
            names = [e.item for e in profile.reply(Request("u0", "call", event.time), "").items]
        if event.is_selection:
            expected.append(names.index(event.item) + 1 if event.item in names else 0)
        profile.learn(event)
        names = [entry.item for entry in profile.predict_ahead(event, "").items]
    assert evaluated(events, model, moment=moment).outcomes.positions[model].tolist() == expected


def test_no_model_beats_chance_on_random_choices():
    events = uses(random.Random(1).choices("abcdefghij", k=1500))
    for summary in summaries(events, "all").values():
        assert 0.07 < summary["recall@1"] < 0.13


def test_a_swept_value_scores_as_that_parameter_does():
    events = crowd(2, 100)
    swept = summaries(events, "wd", sweep=("wd.decay=0.001,2",))
    assert swept["wd.decay=2"] == summaries(events, "wd", Tuning(("wd.decay=2",)))["wd"]
    assert swept["wd.decay=2"] != swept["wd.decay=0.001"]


def test_results_do_not_depend_on_the_number_of_processes():
    events = crowd(9, 1000)
    assert summaries(events, "cll", jobs=2) == summaries(events, "cll")


def test_a_process_that_dies_gives_one_line():
    with pytest.raises(NextpickError, match="fewer --jobs"):
        list(spread([lambda: os._exit(1)] * 2, jobs=2))


def test_cross_validation_scores_each_user_with_a_prior_of_the_others(monkeypatch, tmp_path):
    events, fitted, train = crowd(4, 60), [], training.train

    def spy(others, path, **options):
        train(others, path, **options)
        copy = tmp_path / str(len(fitted))
        copy.write_bytes(Path(path).read_bytes())
        fitted.append(({event.user for event in others}, copy))

    monkeypatch.setattr(training, "train", spy)
    folded = evaluated(events, "habit", cross_validate=2).outcomes
    (first, _), (second, _) = fitted
    assert first.isdisjoint(second)
    assert sorted(first | second) == sorted(folded.users)
    for seen, prior in fitted:
        held_out = [event for event in events if event.user not in seen]
        alone = evaluated(held_out, "habit", Tuning(prior=(str(prior),))).outcomes
        part = folded.where(folded.each(np.isin(folded.users, alone.users)))
        np.testing.assert_array_equal(part.confidences["habit"], alone.confidences["habit"])


def test_differences_are_paired():
    # Users differ, but for each of them wd at this decay is mru.
    events = [
        event
        for n in range(12)
        for event in uses([*(f"new{i}" for i in range(n)), *"z" * (12 - n), *"aab" * 9], f"u{n}")
    ]
    summary = evaluated(events, "wd", Tuning(("wd.decay=1000",))).summary
    assert summary.estimate("wd").interval[0] < summary.estimate("wd").mean
    assert summary.difference("wd", "mru") == (0, (0, 0), 0)
    assert evaluated(uses("aa")).summary.estimate("mru").interval is None


def favouring(users, pattern="aaabaaac" * 10):
    """Users for whom mfu beats mru."""
    return [event for n in range(users) for event in uses(pattern + "a" * n, f"u{n}")]


def test_the_verdict_is_the_best_model_if_it_surely_beats_the_baseline():
    found = evaluated(favouring(12), "mfu").verdict
    assert (found.serve, found.runner_up, found.across_users) == ("mfu", "mru", True)
    assert found.gain > 0.05 > found.p_value
    kept = evaluated(favouring(12), "mru", baseline="mfu").verdict
    assert (kept.serve, kept.best, kept.gain, kept.p_value) == ("mfu", "mfu", 0, None)


def test_a_lead_that_rests_on_one_user_changes_nothing():
    others = [event for n in range(11) for event in uses("aaaa", f"same{n}")]
    results = evaluated(favouring(1) + others, "mfu")
    assert (results.verdict.best, results.verdict.serve) == ("mfu", "mru")
    assert "may be chance" in text.headline(results)


def test_one_user_gets_a_verdict_that_speaks_only_for_them():
    results = evaluated(favouring(1), "mfu")
    assert (results.verdict.serve, results.verdict.across_users) == ("mfu", False)
    assert any("too few" in line for line in text.grounds(results))


def test_each_domain_has_its_own_verdict():
    runs = "".join(item * 6 for item in "abcd" * 8)
    results = evaluated(favouring(1) + uses(runs, "u0", "site", 200), "mfu")
    found = results.verdict_by_domain
    assert text.grounds(results)[-1].endswith("another verdict: mfu in app.")
    assert {domain: each.serve for domain, each in found.items()} == {"app": "mfu", "site": "mru"}


def test_the_best_of_many_useless_models_is_seldom_taken_for_a_winner():
    noise = np.random.default_rng(0).normal(size=(300, 9, 15))
    chances = [lead_by_chance(gains, gains.sum(axis=1).argmax(), 200, 0) for gains in noise]
    assert 0.01 < np.mean(np.array(chances) <= 0.05) < 0.09


def test_the_bootstrap_has_the_spread_of_a_mean():
    scores = np.random.default_rng(0).random((2, 3000))
    means = resampled_means(scores, 1500, seed=1)
    assert means.mean(axis=1) == pytest.approx(scores.mean(axis=1), abs=1e-3)
    assert means.std(axis=1) == pytest.approx(scores.std(axis=1) / 3000**0.5, rel=0.07)


def test_early_mrr_takes_each_users_first_hundred():
    assert summaries(uses("a" * 100 + "bcdefg"))["mru"]["mrr_first_100"] == pytest.approx(0.99)


def test_calibration_error_and_thresholds():
    chances = np.array([np.nan, 0.25, 0.25, 1.0, 0.9])
    positions = {"m": np.array([0, 1, 2, 1, 1]), "plain": np.zeros(5, int)}
    outcomes = Outcomes(np.array(["u"]), np.array([5]), np.arange(5), positions, {"m": chances})
    assert outcomes.calibration_error("m") == pytest.approx((0.5 + 0.1) / 4)
    assert outcomes.calibration_error("plain") is None
    thresholds = {each.threshold: each[1:] for each in outcomes.prelaunch("m")}
    assert (thresholds[0.2], thresholds[0.3]) == ((0.8, 0.75), (0.4, 1))
    assert outcomes.prelaunch("plain") == []


def test_a_learning_curve_keeps_the_same_users():
    events = uses("a" * 150) + uses("ab" * 90, "v") + uses("a", "brief")
    cohort = statistics.curve_cohort(evaluated(events).outcomes)
    curve = statistics.learning_curve(cohort, "mru", measures.reciprocal_rank)
    assert curve[[0, 1, 99, 149]] == pytest.approx([0, 0.25, (0.99 + 0.49) / 2, 0.75])


def test_survey():
    events = uses("a" * 10 + "bbcb", domain="call", direction="outgoing") + uses("zz", start=20)
    (user,) = survey([events], Plan(EvaluationSettings()), silently)
    assert user.places.tolist() == [1] * 10 + [2, 2, 3, 2]
    assert user.socialness == pytest.approx(13 / 14)
    assert user.overlaps == {1: pytest.approx((10 / 13, 10 / 13))}
    assert [(p.hours[0], p.others[0]) for p in user.pairs] == [(10, 4)]


def test_only_the_held_out_test_tells_a_rhythm_from_chance():
    rng = np.random.default_rng(0)

    def pairs(weights):
        flat = np.full(24, 1 / 24)
        return [
            Pair(f"u{n}", *rng.multinomial(20, weights, 2), rng.multinomial(500, flat))
            for n in range(40)
        ]

    chance, rhythm = pairs(np.full(24, 1 / 24)), pairs(np.array([0.31] + [0.03] * 23))
    assert statistics.peak_against_rest(chance).p_value < 0.001
    assert statistics.peak_held_out(chance).p_value > 0.05
    assert statistics.peak_held_out(rhythm).p_value < 0.001


@given(st.lists(st.integers(0, 20), min_size=1, max_size=12))
def test_two_means_finds_the_best_split(numbers):
    values = np.array(numbers) / 20

    def scatter(upper):
        return sum(part.var() * len(part) for part in (values[upper], values[~upper]) if len(part))

    least = min(scatter(values > cut) for cut in values)
    assert scatter(statistics.upper_of_two_means(values)) == pytest.approx(least)
