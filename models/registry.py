"""Models by name."""

import sys
from collections.abc import Mapping
from pathlib import Path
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


_classes: dict[str, type[Predictor[Any]]] = {}


def predictor_class(name: str) -> type[Predictor[Any]]:
    """The class of a shipped model, or of one named package.module:Class."""
    if name not in _classes:
        found = resolve_name(MODELS[name]) if name in MODELS else _imported(name)
        _classes[name] = _checked(name, found)
    return _classes[name]


def name_of(model: str | type[Predictor[Any]]) -> str:
    """The name that settings know a model by. A class needs no module that can be imported."""
    if isinstance(model, str):
        return model
    if not isinstance(model, type):
        raise NextpickError(f"a model is a name or a class, not a {type(model).__name__}")
    name = f"{model.__module__}:{model.__qualname__}"
    _classes[name] = _checked(name, model)  # A notebook may define it anew.
    return name


def _imported(name: str) -> object:
    if ":" not in name:
        raise NextpickError(
            f"unknown model {name!r}: choose from {', '.join(MODELS)}, "
            "or name your own as package.module:Class"
        )
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # Last, so that no file there replaces a library.
    try:
        return resolve_name(name)
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise NextpickError(
            f"cannot load the model {name!r}: {type(error).__name__}: {error}. It must be "
            "package.module:Class, installed or in the current folder, and import without errors"
        ) from error


def _checked(name: str, found: object) -> type[Predictor[Any]]:
    if not (isinstance(found, type) and issubclass(found, Predictor)):
        raise NextpickError(f"{name} is not a model: make it a subclass of nextpick.Predictor")
    if missing := sorted(found.__abstractmethods__):
        raise NextpickError(f"the model {name} is incomplete: define {', '.join(missing)}")
    if not (isinstance(found.parameters, type) and issubclass(found.parameters, Parameters)):
        raise NextpickError(f"{name}.parameters must be a subclass of nextpick.Parameters")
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
