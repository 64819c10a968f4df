"""What each kind of evidence adds: `python -m benchmarks.ablation LOG...`.

Prints the MRR at `now` of users with at least 100 selections, in two folds by user, with the
priors fitted again without each kind.
"""

import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from nextpick.logs.reader import read_logs
from nextpick.models.config import ModelConfig
from nextpick.models.evaluation.folds import assign
from nextpick.models.evaluation.plan import Trial
from nextpick.models.evaluation.replay import Timeline, replay, timelines
from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.habit.evidence import KINDS
from nextpick.models.habit.training.fit import train
from nextpick.models.measures import reciprocal_rank
from nextpick.models.settings import Tuning
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale

_FEWEST_SELECTIONS = 100


def ablate(users: list[Timeline], folder: Path) -> dict[str, float]:
    folds, results = assign(users, 2, seed=0), {}
    priors = [folder / "first.prior", folder / "second.prior"]
    for without in (None, *KINDS):
        for prior, others in zip(priors, reversed(folds), strict=True):
            train([event for timeline in others for event in timeline], prior, without=without)
        results[f"without {without}" if without else "everything"] = _mrr(folds, priors)
        if not without:
            results["without adaptation"] = _mrr(folds, priors, "habit.adaptation=0")
    return results


def _mrr(folds: list[list[Timeline]], priors: list[Path], *params: str) -> float:
    scores = []
    for fold, prior in zip(folds, priors, strict=True):
        trial = Trial(ModelConfig(tuning=Tuning(params, (f"={prior}",))), {"habit": "habit"})
        for timeline in fold:
            positions = replay([timeline], trial, EvaluationSettings()).positions["habit"]
            if len(positions) >= _FEWEST_SELECTIONS:
                scores.append(fmean(map(reciprocal_rank, positions)))
    return fmean(scores)


if __name__ == "__main__":
    log = read_logs([Path(name) for name in sys.argv[1:]], Normaliser(Locale()))
    with TemporaryDirectory() as scratch:
        for variant, mrr in ablate(timelines(log.events), Path(scratch)).items():
            print(f"{variant:20} {mrr:.4f}")
