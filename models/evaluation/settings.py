"""The settings of an evaluation."""

from dataclasses import dataclass
from typing import Literal

from nextpick.schemas.settings import setting


@dataclass(frozen=True)
class EvaluationSettings:
    models: str = setting("all", "The models to score, as a,b. mru is always among them.")
    baseline: str = setting("mru", "The model to compare with: the one that you serve today.")
    moment: Literal["now", "ahead"] = setting(
        "now", "Score the reply to a request at each selection, or the list published before it."
    )
    protocol: Literal["all", "last20"] = setting(
        "all", "Score all of a user's selections, or the last 20%. All are learned."
    )
    min_events: int = setting(1, "Leave out users with fewer selections than this.", min=1)
    domain: str | None = setting(None, "Score only this domain.")
    recall: str = setting(
        "1,6", "The list lengths N of Recall@N, as a,b. 1 and 6 are always given."
    )
    sweep: tuple[str, ...] = setting(
        (), "Also score a model at other values of a parameter, as MODEL.NAME=a,b,c."
    )
    cross_validate: int | None = setting(
        None, "Split users into this many folds, and fit habit's prior on the other folds.", min=2
    )
    fill: bool = setting(
        False, "Fill a short list, up to 7 items, with what other users had taken up by then."
    )
    resamples: int = setting(2000, "Bootstrap samples of the users.", min=100, max=100_000)
    seed: int = setting(0, "Seed of the bootstrap, the folds and their priors.", min=0)
    jobs: int | None = setting(
        None, "Processes to use: by default one for each core, unless the log is small.", min=1
    )
