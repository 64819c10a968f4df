"""What an evaluation runs: its settings, checked before any log is read."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

from nextpick.models.config import ModelConfig
from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.registry import BASELINE, MODELS, predictor_class
from nextpick.models.settings import Serving, Shadowing, Sharing, Tuning
from nextpick.schemas.errors import NextpickError

WITH_PRIOR = "habit"


class Trial(NamedTuple):
    """One pass over a user's events. `labels` names the result of each model that is scored."""

    config: ModelConfig
    labels: dict[str, str]


class Plan:
    """`sweeps` maps MODEL.NAME to its values. A swept model's label is MODEL.NAME=VALUE."""

    def __init__(
        self,
        settings: EvaluationSettings,
        tuning: Tuning | None = None,
        zone: tzinfo | None = None,
        sharing: Sharing | None = None,
    ) -> None:
        self.settings, self.tuning, self.zone = settings, tuning or Tuning(), zone
        names = [
            n for each in _split(settings.models) for n in (MODELS if each == "all" else [each])
        ]
        self.sharing = sharing
        self.baseline = settings.baseline
        self.models = list(dict.fromkeys([BASELINE, settings.baseline, *names]))
        for name in self.models:
            predictor_class(name)
        self.lengths = _lengths(settings.recall)
        self.sweeps = dict(map(_sweep, settings.sweep))
        if settings.cross_validate:
            self._check_folding()
        if settings.fill and settings.moment == "ahead":
            raise NextpickError(
                "only the reply to a request is filled: use --fill with --moment now"
            )
        self.trials(self.tuning)

    def config(self, names: list[str], tuning: Tuning | None = None) -> ModelConfig:
        """Runs these models for every user."""
        shadowing = Shadowing(tuple(names[1:]), shadow_share=1.0)
        return ModelConfig(
            Serving((names[0],)), tuning or self.tuning, shadowing, self.zone, sharing=self.sharing
        )

    def trials(self, tuning: Tuning) -> list[Trial]:
        """All models together, then each swept value alone."""
        trials = [Trial(self.config(self.models, tuning), {name: name for name in self.models})]
        for target, values in self.sweeps.items():
            for label in (f"{target}={value}" for value in values):
                swept = replace(tuning, param=(*tuning.param, label))
                name = model_of(target)
                trials.append(Trial(self.config([name], swept), {label: name}))
        return trials

    def _check_folding(self) -> None:
        if WITH_PRIOR not in self.models:
            raise NextpickError(f"--cross-validate fits {WITH_PRIOR}'s prior: add it to --models")
        if self.tuning.prior or f"{WITH_PRIOR}.prior" in self.sweeps:
            raise NextpickError("--cross-validate fits its own priors: leave out the given one")


def model_of(label: str) -> str:
    """The model of MODEL.NAME, or of MODEL.NAME=VALUE. A model's name and a value may have dots."""
    return label.partition("=")[0].rpartition(".")[0]


def _split(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def _lengths(text: str) -> list[int]:
    given: Iterable[str] = _split(text)
    if not all(n.isdecimal() and len(n) < 10 and int(n) > 0 for n in given):
        raise NextpickError(f"--recall {text!r} is not a list of lengths, like 5,7,15")
    return sorted({1, 6, *map(int, given)})


def _sweep(entry: str) -> tuple[str, list[str]]:
    target, _, values = entry.partition("=")
    if "." not in target or not _split(values):
        raise NextpickError(f"--sweep {entry!r} is not MODEL.NAME=a,b,c, like knn.k=10,40,160")
    return target, _split(values)
