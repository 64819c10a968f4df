import pytest

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving, Shadowing, Tuning, Variants
from nextpick.schemas.errors import NextpickError


def running(config, domain, sampled=False):
    return list(config.running(domain, sampled).models)


def test_each_domain_has_its_model_and_mru_is_always_on():
    config = ModelConfig(Serving(("call=rfp", "cll")), shadowing=Shadowing(("fr", "cll")))
    assert running(config, "call") == ["rfp", "mru"]
    assert running(config, "anything") == ["cll", "mru"]
    assert running(config, "anything", sampled=True) == ["cll", "mru", "fr"]


def test_a_larger_sample_holds_the_smaller():
    def sample(share):
        config = ModelConfig(Serving(("mru",)), shadowing=Shadowing(("fr",), share))
        return {n for n in range(2000) if config.samples(f"u{n}")}

    assert sample(0.1) < sample(0.5)
    assert len(sample(0.1)) == pytest.approx(200, abs=50)


@pytest.mark.parametrize("entry", ["cll", "cll.nothing=1", "cll.rate=fast", "nothing.rate=1"])
def test_a_wrong_parameter_is_refused(entry):
    with pytest.raises(NextpickError):
        ModelConfig(Serving(("mru",)), Tuning(param=(entry,)))


def test_a_variant_differs_from_its_model_only_in_what_it_sets():
    config = ModelConfig(
        Serving(("call=slow", "rfp")),
        Tuning(("knn.history=300", "knn.k=3")),
        Shadowing(("call=knn",)),
        variants=Variants(("slow=knn,history=900",)),
    )
    models = config.running("call", True).models
    assert list(models) == ["slow", "mru", "knn"] and running(config, "app", True) == ["rfp", "mru"]
    assert (models["slow"].params.history, models["slow"].params.k) == (900, 3)
    assert models["knn"].params.history == 300
    assert [config.running(domain, False).variant for domain in ("call", "app")] == ["slow", None]
    trials = [config.running(*at).trial for at in (("call", True), ("call", False), ("app", True))]
    assert list(map(bool, trials)) == [True, False, False]


def test_a_rollout_keeps_its_users_as_it_grows_and_the_next_gets_others():
    def served(name, share):
        variants = Variants(rollout=(f"app={name}",), rollout_share=share)
        config = ModelConfig(Serving(("mru",)), variants=variants)
        assert config.shares()["app", name, name, "", "served"] == pytest.approx(share)
        assert config.shares()["call", "mru", "mru", "", "served"] == 1
        return {n for n in range(2000) if config.running("app", False, f"u{n}").variant == name}

    assert served("fr", 0.1) < served("fr", 0.5) < served("fr", 1) == set(range(2000))
    assert len(served("fr", 0.1)) == pytest.approx(200, abs=50)
    assert len(served("fr", 0.1) & served("wd", 0.1)) < 40


@pytest.mark.parametrize(
    "variants",
    [
        Variants(("cll",)),
        Variants(("mru=cll",)),
        Variants(("a=cll", "a=fr")),
        Variants(("a b=cll",)),
        Variants(("a=nothing",)),
        Variants(("a=cll,prior=x",)),
        Variants(rollout=("a",)),
        Variants(rollout=("fr", "wd")),
    ],
)
def test_a_wrong_variant_is_refused(variants):
    with pytest.raises(NextpickError):
        ModelConfig(Serving(("mru",)), variants=variants)
