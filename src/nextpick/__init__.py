"""Predict each user's next app or call. docs/python.md describes this API.

Each name is imported when it is first used, so `import nextpick` loads no library.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextpick.client import Client as Client
    from nextpick.client import Unavailable as Unavailable
    from nextpick.evaluation import Evaluation as Evaluation
    from nextpick.models.baselines.scoring import Scorer as Scorer
    from nextpick.models.evaluation.verdict import Verdict as Verdict
    from nextpick.models.predictor import INCOMING as INCOMING
    from nextpick.models.predictor import MISSED as MISSED
    from nextpick.models.predictor import SELECTED as SELECTED
    from nextpick.models.predictor import Context as Context
    from nextpick.models.predictor import Moment as Moment
    from nextpick.models.predictor import Parameters as Parameters
    from nextpick.models.predictor import Predictor as Predictor
    from nextpick.models.predictor import Ranking as Ranking
    from nextpick.models.user.items import Items as Items
    from nextpick.offline import Training as Training
    from nextpick.offline import evaluate as evaluate
    from nextpick.offline import train as train
    from nextpick.recommender import Recommender as Recommender
    from nextpick.schemas.errors import NextpickError as NextpickError
    from nextpick.schemas.errors import Refusal as Refusal
    from nextpick.schemas.records import Erased as Erased
    from nextpick.schemas.records import Prediction as Prediction
    from nextpick.schemas.records import Suggestion as Suggestion
    from nextpick.service import Service as Service
else:
    _EXPORTS = {
        "client": "Client Unavailable",
        "recommender": "Recommender",
        "service": "Service",
        "schemas.records": "Erased Prediction Suggestion",
        "evaluation": "Evaluation",
        "offline": "Training evaluate train",
        "models.evaluation.verdict": "Verdict",
        "models.baselines.scoring": "Scorer",
        "models.predictor": "INCOMING MISSED SELECTED Context Moment Parameters Predictor Ranking",
        "models.user.items": "Items",
        "schemas.errors": "NextpickError Refusal",
    }
    _MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'nextpick' has no attribute {name!r}")
        return getattr(import_module(f"nextpick.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
