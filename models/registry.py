"""Models by name."""

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

import msgspec

from models.items import Items
from models.predictor import Parameters, Predictor
from schemas.errors import NextpickError

# A model's module is imported on first use, because some of them load compiled code.
MODELS = {
    "mru": "models.mru:MostRecentlyUsed",
    "mfu": "models.mfu:MostFrequentlyUsed",
    "frecency": "models.frecency:Frecency",
    "wd": "models.wd:WeightDecay",
    "fr": "models.fr:FrequencyRecency",
    "rfp": "models.rfp:RecencyFrequencyPeriodicity",
    "nb": "models.nb:NaiveBayes",
    "knn": "models.knn:NearestNeighbours",
    "cll": "models.cll:ConditionalLogLinear",
    "habit": "models.habit.predictor:Habit",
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
