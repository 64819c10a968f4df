"""Which models run for a user in a domain."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo

from xxhash import xxh3_64_intdigest

from nextpick.models.registry import BASELINE, DEFAULT, Model, predictor_class
from nextpick.models.settings import Serving, Shadowing, Tuning
from nextpick.schemas.errors import NextpickError

ANY_DOMAIN = ""


class ModelConfig:
    """The settings, checked and resolved. Raises `NextpickError` on a wrong one."""

    def __init__(
        self,
        serving: Serving | None = None,
        tuning: Tuning | None = None,
        shadowing: Shadowing | None = None,
        zone: tzinfo | None = None,
    ) -> None:
        serving, tuning, shadowing = (
            serving or Serving(),
            tuning or Tuning(),
            shadowing or Shadowing(),
        )
        self.zone = zone or UTC
        self.list_length = serving.list_length
        self._share = shadowing.shadow_share if shadowing.shadow else 0.0
        self._values = _by_model(tuning.param)
        self._priors = _by_domain(tuning.prior)
        served = {ANY_DOMAIN: DEFAULT} | _by_domain(serving.model)
        self.named_domains = (served.keys() | self._priors.keys()) - {ANY_DOMAIN}
        self._running: dict[tuple[str, bool], list[Model]] = {}
        for domain in (ANY_DOMAIN, *self.named_domains):
            always = [served.get(domain, served[ANY_DOMAIN]), BASELINE]
            for sampled, names in ((False, always), (True, [*always, *shadowing.shadow])):
                self._running[domain, sampled] = [
                    self.model(n, domain) for n in dict.fromkeys(names)
                ]

    def model(self, name: str, domain: str) -> Model:
        """The model of that name, with the parameters and the prior set for the domain."""
        values = dict(self._values.get(name, {}))
        prior = self._priors.get(domain, self._priors.get(ANY_DOMAIN))
        if prior and "prior" in predictor_class(name).parameters.__struct_fields__:
            values["prior"] = prior
        return Model.named(name, values)

    def samples(self, user: str) -> bool:
        """Whether shadow models run for this user. The answer is the same on every worker."""
        return xxh3_64_intdigest(user.encode()) < self._share * 2**64

    def running(self, domain: str, sampled: bool) -> list[Model]:
        """The served model, then those that are only scored."""
        return self._running[domain if domain in self.named_domains else ANY_DOMAIN, sampled]


def _by_domain(entries: Iterable[str]) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in entries)
    return dict((left, right) if equals else (ANY_DOMAIN, left) for left, equals, right in pairs)


def _by_model(entries: Iterable[str]) -> Mapping[str, Mapping[str, str]]:
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        target, equals, value = entry.partition("=")
        model, dot, name = target.rpartition(".")
        if not (equals and dot):
            raise NextpickError(f"--param {entry!r} is not MODEL.NAME=VALUE, like cll.rate=0.01")
        values[model][name] = value
    for model, given in values.items():
        Model.named(model, given)
    return values
