"""Scoring and training on logs. The commands of the same names call this too."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Unpack

from nextpick.evaluation import Evaluation
from nextpick.logs.log import Log
from nextpick.logs.reader import Input, read_logs
from nextpick.logs.settings import Reading
from nextpick.models.evaluation.plan import Plan
from nextpick.models.evaluation.results import Progress, run, silently
from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.settings import Sharing, Tuning
from nextpick.options import (
    EvaluationOptions,
    File,
    LogOptions,
    Logs,
    ModelName,
    as_inputs,
    refuse_rest,
    take,
    warn_of_refusals,
)
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale

_FEW_SELECTIONS = 2000


class Training(NamedTuple):
    """A prior's file, and what it was fitted on. A history is one user in one domain."""

    path: Path
    histories: int
    selections: int

    @property
    def is_small(self) -> bool:
        """Whether the log was so short that the shipped prior may do better."""
        return self.selections < _FEW_SELECTIONS


def evaluate(
    logs: Logs,
    models: ModelName | Sequence[ModelName] = "all",
    *,
    jobs: int | None = 1,
    **options: Unpack[EvaluationOptions],
) -> Evaluation:
    """Score models on logs: rank before each selection, then learn it.

    A log is a path, or a pandas, Polars or Arrow table. The options are the flags of
    `nextpick evaluate`. More than one of `jobs` forks this process, and None uses every core.
    Raises `NextpickError` for a wrong option or an unreadable log, and warns of refused rows.
    """
    given = {**options, "models": models, "jobs": jobs}
    settings, tuning = take(EvaluationSettings, given), take(Tuning, given)
    normaliser, reading = Normaliser(take(Locale, given)), take(Reading, given)
    plan, inputs = Plan(settings, tuning, normaliser.zone, take(Sharing, given)), as_inputs(logs)
    refuse_rest(given)
    log = read_logs(inputs, normaliser, reading)
    warn_of_refusals(log)
    return evaluate_log(log, inputs, plan)


def evaluate_log(
    log: Log, inputs: Sequence[Input], plan: Plan, progress: Progress = silently
) -> Evaluation:
    names = [path.name for path in _files(inputs)] or ["a table"]
    return Evaluation(run(log.events, plan, progress), log, names, progress)


def train(logs: Logs, output: File, *, seed: int = 0, **options: Unpack[LogOptions]) -> Training:
    """Fit a prior for the habit model, and write it. Pass its path on as `prior`."""
    given = dict(options)
    locale, reading, inputs = take(Locale, given), take(Reading, given), as_inputs(logs)
    refuse_rest(given)

    def read() -> Log:
        log = read_logs(inputs, Normaliser(locale), reading)
        warn_of_refusals(log)
        return log

    return train_on(read, inputs, Path(output), locale, seed)


def train_on(
    read: Callable[[], Log], inputs: Sequence[Input], output: Path, locale: Locale, seed: int
) -> Training:
    """The output is checked before anything is read."""
    if seed < 0:
        raise NextpickError(f"`seed` is {seed}, and must be at least 0")
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise NextpickError(f"cannot write {output}: name a file in a folder that can be written")
    if output.exists() and any(path.exists() and output.samefile(path) for path in _files(inputs)):
        raise NextpickError(f"--output {output} is one of the logs: name a new file")

    from nextpick.models.habit.training import fit

    zone = Normaliser(locale).zone
    return Training(output, *fit.train(read().events, output, seed=seed, zone=zone))


def _files(inputs: Sequence[Input]) -> list[Path]:
    return [Path(each) for each in inputs if isinstance(each, str | os.PathLike)]
