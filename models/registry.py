"""Models by name."""

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

import msgspec

from nextpick.models.predictor import Parameters, Predictor
from nextpick.models.user.items import Items
from nextpick.schemas.errors import NextpickError

# A model's module is imported on first use, because some of them load compiled code.
MODELS = {
    "mru": "nextpick.models.baselines.mru:MostRecentlyUsed",
    "mfu": "nextpick.models.baselines.mfu:MostFrequentlyUsed",
    "frecency": "nextpick.models.baselines.frecency:Frecency",
    "wd": "nextpick.models.baselines.wd:WeightDecay",
    "fr": "nextpick.models.baselines.fr:FrequencyRecency",
    "rfp": "nextpick.models.baselines.rfp:RecencyFrequencyPeriodicity",
    "nb": "nextpick.models.baselines.nb:NaiveBayes",
    "knn": "nextpick.models.baselines.knn:NearestNeighbours",
    "cll": "nextpick.models.baselines.cll:ConditionalLogLinear",
    "habit": "nextpick.models.habit.predictor:Habit",
}
BASELINE = "mru"
DEFAULT = "habit"


@cache
def predictor_class(name: str) -> type[Predictor[Any]]:
    if name not in MODELS:
        raise NextpickError(f"unknown model {name!r}: choose from {', '.join(MODELS)}")
    found: type[Predictor[Any]] = resolve_name(MODELS[name])
    return found


class Model(NamedTuple):
    """A model with its parameters set: all it takes to make a user's predictor."""

    name: str
    params: Parameters

    @classmethod
    def named(cls, name: str, values: Mapping[str, object] | None = None) -> "Model":
        """`values` override the default parameters, and may be text."""
        kind = predictor_class(name).parameters
        try:
            return cls(name, msgspec.convert(values or {}, kind, strict=False))
        except msgspec.ValidationError as error:
            known = ", ".join(kind.__struct_fields__) or "none"
            raise NextpickError(f"{name}: {error} (its parameters: {known})") from None

    def predictor(self, domain: str, items: Items) -> Predictor[Any]:
        return predictor_class(self.name)(self.params, domain, items)
