import pytest

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving, Shadowing, Tuning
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
