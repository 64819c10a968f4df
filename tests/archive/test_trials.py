"""Users' scores in a trial, and the verdict. The simulated users are synthetic."""

from itertools import islice

import msgspec
import numpy as np
import pytest

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving, Shadowing, Variants
from nextpick.schemas import synthetic
from nextpick.streams.monitoring.trials import Scores, verdicts
from nextpick.streams.state.layout import HEAD, decode_head
from tests.rig import usage
from tests.streams.bench import Bench

EVENTS = [
    msgspec.to_builtins(event.record())
    for event in islice(synthetic.events(5), 500)
    if event.domain == "app"
]


def scores(bench):
    bench.checkpoint()
    heads = (decode_head(value) for key, value in bench.table.items() if key[:1] == HEAD)
    return [head.scores for head in heads if head.scores]


def shadowing(variant, table=()):
    flags = Variants((variant,))
    config = ModelConfig(Serving(("mfu",)), shadowing=Shadowing(("v2",), 1), variants=flags)
    return Bench(capacity=2, config=config, table=table)


def test_the_users_sums_are_those_of_the_metrics():
    bench = shadowing("v2=frecency")
    bench.events(*EVENTS)
    held = [each["app"] for each in scores(bench)]
    for at, name in enumerate(["mfu", "mru", "v2"]):
        total = bench.figure("reciprocal_rank_total", model=name)
        assert sum(each.sums[at] for each in held) == pytest.approx(total) and total > 50
    bench.command("forget", "user0")
    assert len(scores(bench)) == 4


def test_without_a_trial_nothing_is_kept():
    bench = Bench(config=ModelConfig(Serving(("mfu",))))
    bench.events(*EVENTS)
    assert scores(bench) == []


def test_a_variant_that_was_defined_anew_starts_afresh():
    bench = shadowing("v2=frecency")
    bench.events(*EVENTS)
    assert verdicts(scores(bench), "mfu", "v2")[0].users == (5, 5)
    bench = shadowing("v2=fr", bench.table)
    bench.events(*(usage("user0", 10**7 + n, "a") for n in range(4)))
    (found,) = verdicts(scores(bench), "mfu", "v2")
    assert (found.users, found.selections, found.outcome) == ((1, 1), (3, 3), "too early")
    assert verdicts(scores(bench), "mfu", "other") == []


def test_a_rollout_names_its_arm_and_compares_what_was_served():
    flags = Variants(("v2=frecency",), ("v2",), 0.5)
    bench = Bench(config=ModelConfig(Serving(("mfu",)), variants=flags))
    lists = bench.events(*(usage(f"u{n % 20}", n, "a") for n in range(100)))
    arms = {(each["user"], each["variant"], each["model"]) for each in lists}
    assert len(arms) == 20 and {arm[1:] for arm in arms} == {("mfu", "mfu"), ("v2", "frecency")}
    (found,) = verdicts(scores(bench), "mfu", "v2")
    assert not found.paired and sum(found.users) == 20
    assert found.selections[1] == bench.figure("hits_total", model="v2", role="served", n="1")


def looks(seed, gain, paired, users=150, days=1):
    """The outcome after each day. Users differ widely in activity, and in how well they go."""
    chance = np.random.default_rng(seed)
    rates, skill = chance.lognormal(1.5, 1.5, users), chance.beta(4, 4, users) * 0.9
    suits = chance.normal(gain, 0.03, users)  # How much better the second is for each user.
    counts = chance.poisson(rates, (days, users))
    hits = [chance.binomial(counts, np.clip(skill + more, 0, 1)).cumsum(0) for more in (0, suits)]
    for day in zip(counts.cumsum(0).tolist(), *(each.tolist() for each in hits), strict=True):
        held = []
        for user, (count, *sums) in enumerate(zip(*day, strict=True)):
            arms = [0, 1] if paired else [user % 3 == 0]
            held += [{"app": Scores(1, ["ab"[n] for n in arms], [sums[n] for n in arms], count)}]
        yield verdicts([each for each in held if each["app"].selections], "a", "b")[0].outcome


@pytest.mark.parametrize("paired", [True, False])
def test_between_equals_it_is_seldom_wrong_even_if_asked_daily(paired):
    runs = [set(looks(seed, 0, paired, days=10)) for seed in range(100)]
    assert sum(bool(outcomes & {"better", "worse"}) for outcomes in runs) <= 5


@pytest.mark.parametrize(("gain", "outcome"), [(0.1, "better"), (-0.1, "worse")])
@pytest.mark.parametrize("paired", [True, False])
def test_a_real_gap_is_found(gain, outcome, paired):
    assert {next(looks(seed, gain, paired, users=1500)) for seed in range(5)} == {outcome}


def test_few_users_are_too_early_however_many_selections_and_twins_are_the_same():
    def outcome(users, lead):
        held = [{"app": Scores(1, ["a", "b"], [n, n + lead], 1000)} for n in range(users)]
        return verdicts(held, "a", "b")[0].outcome

    assert [outcome(29, 500), outcome(30, 500), outcome(30, 0)] == ["too early", "better", "same"]
