"""Which models run for a user in a domain."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo
from math import inf
from typing import NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

from nextpick.models.registry import BASELINE, DEFAULT, Model, predictor_class
from nextpick.models.settings import History, Serving, Shadowing, Sharing, Tuning
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.records import APP, CALL

ANY_DOMAIN = ""


class Bounds(NamedTuple):
    """How much history a journal keeps."""

    events: int
    seconds: float


class Running:
    """The models of a user's domain, by name: the served one, then those that are only scored.

    `signature` changes with any of them, their parameters or their priors. It also changes with
    `is_shared`, so that the rebuild counts the user in or out of the popular items.
    """

    def __init__(self, domain: str, models: dict[str, Model], is_shared: bool = False) -> None:
        self.models, self.is_shared = models, is_shared
        self.served, *self.shadows = models
        self.model = models[self.served].name
        self.variant: str | None = None
        described = [(name, *_described(model, domain)) for name, model in models.items()]
        self.prior = described[0][-1] or None
        self.signature = xxh3_64_intdigest(
            msgspec.json.encode([is_shared, *described], enc_hook=str)
        )


def _described(model: Model, domain: str) -> tuple[str, dict[str, object], str]:
    """A prior counts by its content, wherever its file is."""
    values = msgspec.structs.asdict(model.params)
    version = predictor_class(model.name).version(model.params, domain)
    return model.name, values | ({"prior": ""} if version else {}), version


class ModelConfig:
    """The settings, checked and resolved. Raises `NextpickError` on a wrong one."""

    def __init__(
        self,
        serving: Serving | None = None,
        tuning: Tuning | None = None,
        shadowing: Shadowing | None = None,
        zone: tzinfo | None = None,
        history: History | None = None,
        sharing: Sharing | None = None,
    ) -> None:
        serving, tuning = serving or Serving(), tuning or Tuning()
        shadowing, history = shadowing or Shadowing(), history or History()
        sharing = sharing or Sharing()
        self.popular_domains = {*map(str.strip, sharing.popular_domains.split(","))} - {"", "none"}
        self.popular_min_users = sharing.popular_min_users
        if CALL in self.popular_domains:
            raise NextpickError("--popular-domains: contacts are never shared, so leave out call")
        self.zone = zone or UTC
        self.list_length = serving.list_length
        self.bounds = Bounds(history.journal_events, (history.journal_days or inf) * 86_400)
        self._share = shadowing.shadow_share if shadowing.shadow else 0.0
        self._values = _by_model(tuning.param)
        self._priors = _by_domain(tuning.prior)
        served = {ANY_DOMAIN: DEFAULT} | _by_domain(serving.model)
        self.named_domains = (served.keys() | self._priors.keys()) - {ANY_DOMAIN}
        self._running: dict[tuple[str, bool], Running] = {}
        for domain in {ANY_DOMAIN, APP, CALL, *self.named_domains, *self.popular_domains}:
            always = [served.get(domain, served[ANY_DOMAIN]), BASELINE]
            for sampled, names in ((False, always), (True, [*always, *shadowing.shadow])):
                models = {name: self.model(name, domain) for name in names}
                self._running[domain, sampled] = Running(
                    domain, models, domain in self.popular_domains
                )

    def model(self, name: str, domain: str) -> Model:
        """The model of that name, with the parameters and the prior set for the domain."""
        values = dict(self._values.get(name, {}))
        prior = self._priors.get(domain, self._priors.get(ANY_DOMAIN))
        if prior and "prior" in predictor_class(name).parameters.__struct_fields__:
            values["prior"] = prior
        return Model.named(name, values)

    def samples(self, user: str) -> bool:
        """Whether shadow models run for this user. The answer is the same on every worker."""
        return self._share > 0 and xxh3_64_intdigest(user.encode()) < self._share * 2**64

    def running(self, domain: str, sampled: bool) -> Running:
        return self._running.get((domain, sampled)) or self._running[ANY_DOMAIN, sampled]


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
