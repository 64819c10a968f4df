"""Which models run for a user in a domain."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, tzinfo
from math import inf
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from nextpick.models.registry import BASELINE, DEFAULT, MODELS, Model, predictor_class
from nextpick.models.settings import History, Serving, Shadowing, Sharing, Tuning, Variants
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.records import APP, CALL
from nextpick.schemas.times import offset_minutes

ANY_DOMAIN = ""


class Bounds(NamedTuple):
    """How much history a journal keeps."""

    events: int
    seconds: float


class Running:
    """The models of a user's domain, by name: the served one, then those that are only scored.

    A name is a variant's, or else the model's own. `signature` changes with any of them, their
    parameters or their priors. It also changes with `is_shared`, so that the rebuild counts the
    user in or out of the popular items. `trial` is 0 unless these users count towards a verdict.
    """

    def __init__(
        self, domain: str, models: dict[str, Model], is_shared: bool = False, is_arm: bool = False
    ) -> None:
        self.models, self.is_shared = models, is_shared
        self.served, *self.shadows = models
        self.model = models[self.served].name
        self.variant = self.served if is_arm or self.served != self.model else None
        self.trial = 0
        self.params: Any = models[self.served].params
        self.is_plain = [model.name for model in models.values()] == [DEFAULT, BASELINE]
        described = [(name, *_described(model, domain)) for name, model in models.items()]
        self.priors = {name: prior for name, _, _, prior in described}
        self.prior = self.priors[self.served] or None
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
        variants: Variants | None = None,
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
        variants = variants or Variants()
        self._variants = _by_name(variants.variant)
        self._rollout_share = variants.rollout_share
        served = {ANY_DOMAIN: DEFAULT} | _by_domain(serving.model)
        rollouts, shadows = _by_domain(variants.rollout), _pairs(shadowing.shadow)
        if len(rollouts) < len(set(variants.rollout)):
            raise NextpickError("--rollout names two models for one domain: try one at a time")
        self.named_domains = {*served, *self._priors, *rollouts, *dict(shadows)} - {ANY_DOMAIN}
        # By domain and whether the user is sampled: the usual models, then those of a rollout.
        self._arms: dict[tuple[str, bool], list[Running]] = {}
        for domain in {ANY_DOMAIN, APP, CALL, *self.named_domains, *self.popular_domains}:
            usual = served.get(domain, served[ANY_DOMAIN])
            arms = {usual: 0, rollouts.get(domain, rollouts.get(ANY_DOMAIN, usual)): 0}
            own = [name for where, name in shadows if where in (domain, ANY_DOMAIN)]
            self._arrange(domain, list(arms), own)

    def model(self, name: str, domain: str) -> Model:
        """The model or variant of that name, with the parameters and prior set for the domain."""
        name, own = self._variants.get(name, (name, {}))
        values = dict(self._values.get(name, {}))
        prior = self._priors.get(domain, self._priors.get(ANY_DOMAIN))
        if prior and "prior" in predictor_class(name).parameters.__struct_fields__:
            values["prior"] = prior
        return Model.named(name, values | own)

    def samples(self, user: str) -> bool:
        """Whether shadow models run for this user. The answer is the same on every worker."""
        return self._share > 0 and _is_among(user, self._share)

    def zone_offset(self, time: float) -> int:
        """Minutes east of UTC, for a user who has never told theirs."""
        return 0 if self.zone is UTC else offset_minutes(datetime.fromtimestamp(time, self.zone))

    def running(self, domain: str, sampled: bool, user: str = "") -> Running:
        """A rollout picks its users by its name, so each new one gets other users."""
        arms = self._arms.get((domain, sampled)) or self._arms[ANY_DOMAIN, sampled]
        return arms[len(arms) > 1 and _is_among(f"{arms[1].served} {user}", self._rollout_share)]

    def fullest(self) -> list[tuple[str, Running]]:
        """Each domain and arm, as it runs for a sampled user."""
        return [(at, arm) for (at, sampled), arms in self._arms.items() if sampled for arm in arms]

    def shares(self) -> Counter[tuple[str, str, str, str, str]]:
        """The share of users by domain, name, model, prior, and role: served or shadow."""
        shares = Counter[tuple[str, str, str, str, str]]()
        for (domain, sampled), arms in self._arms.items():
            rolled = self._rollout_share * (len(arms) > 1)
            for running, part in zip(arms, (1 - rolled, rolled), strict=False):
                for name, model in running.models.items():
                    role = "served" if name == running.served else "shadow"
                    key = domain or "other", name, model.name, running.priors[name], role
                    shares[key] += part * (self._share if sampled else 1 - self._share)  # type: ignore[assignment]
        return +shares

    def _arrange(self, domain: str, served: list[str], shadows: list[str]) -> None:
        is_shared, is_split = domain in self.popular_domains, len(served) > 1
        for sampled, beside in ((False, [BASELINE]), (True, [BASELINE, *shadows])):
            choices = [{n: self.model(n, domain) for n in (name, *beside)} for name in served]
            arms = [Running(domain, models, is_shared, is_split) for models in choices]
            self._arms[domain, sampled] = arms
        rest, sample = self._arms[domain, False], self._arms[domain, True]
        # A new share starts a new trial, so that its two groups are scored over the same days.
        setup = [arm.signature for arm in sample], self._rollout_share * is_split
        for running in rest + sample if is_split else sample if shadows else ():
            running.trial = xxh32_intdigest(repr(setup).encode()) or 1


def _is_among(text: str, share: float) -> bool:
    return xxh3_64_intdigest(text.encode()) < share * 2**64


def _pairs(entries: Iterable[str]) -> list[tuple[str, str]]:
    parts = (entry.partition("=") for entry in entries)
    return [(left, right) if equals else (ANY_DOMAIN, left) for left, equals, right in parts]


def _by_domain(entries: Iterable[str]) -> dict[str, str]:
    return dict(_pairs(entries))


def _by_name(entries: Iterable[str]) -> dict[str, tuple[str, dict[str, str]]]:
    """Each variant's model, and the parameters that it sets."""
    variants: dict[str, tuple[str, dict[str, str]]] = {}
    for entry in entries:
        (name, model), *values = _pairs(re.split(r",(?=\w+=)", entry))
        if not re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII):
            raise NextpickError(
                f"--variant {entry!r} is not NAME=MODEL,KEY=VALUE, like v2=habit,prior=v2.prior, "
                "with a NAME of up to 64 letters, digits and . _ -"
            )
        if name in MODELS or name in variants:
            raise NextpickError(f"--variant {name} has a name that is taken: choose another")
        Model.named(model, dict(values))
        variants[name] = model, dict(values)
    return variants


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
