"""Fits the shipped priors: `python -m nextpick.models.habit.training.shipped APPS CALLS`.

APPS and CALLS are the two public logs that docs/habit.md names. Names after them pick priors.
"""

import sys
from pathlib import Path

import numpy as np

from nextpick.logs.reader import read_logs
from nextpick.models.habit.prior import FOLDER, write_prior
from nextpick.models.habit.simd import Array
from nextpick.models.habit.state import NOW
from nextpick.models.habit.training import synthetic
from nextpick.models.habit.training.examples import Source
from nextpick.models.habit.training.fit import fit
from nextpick.models.habit.training.sequences import record_sequences
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale

# Each prior's shares of examples: from the apps, the calls, and synthetic users who are busy, who
# are sparse, and who correspond.
SHARES = {
    "app": (0.68, 0.05, 0.24, 0.03, 0),
    "call": (0.07, 0.5, 0, 0.06, 0.37),
    "general": (0.2, 0.08, 0.15, 0.49, 0.08),
}
# A shipped prior meets users who are unlike those it was fitted on, so it adapts more eagerly.
_EAGER = {"early_rate": 0.0025, "early": 300, "bias_rate": 0.015, "gain_rate": 0.3}
SCHEDULE_CHANGES = {"app": {"late_rate": 0.0003}, "call": _EAGER, "general": _EAGER}
_EXAMPLES = {"app": 900_000, "call": 400_000, "general": 400_000}


def supply(apps: Path, calls: Path) -> list[list[Array]]:
    rng = np.random.default_rng(0)
    logs = (read_logs([path], Normaliser(Locale())).events for path in (apps, calls))
    return [
        *(record_sequences(events, None, rng) for events in logs),
        [synthetic.chooser(rng, 25, 220) for _ in range(36)],
        [synthetic.chooser(rng, 0.5, 8) for _ in range(300)],
        [synthetic.correspondent(rng) for _ in range(200)],
    ]


def fit_shipped(name: str, sequences: list[list[Array]]) -> None:
    sources = [Source(*each) for each in zip(sequences, SHARES[name], strict=True) if each[1]]
    nets = fit(sources, np.random.default_rng(0), None, _EXAMPLES[name])
    for field, value in SCHEDULE_CHANGES[name].items():
        nets["schedule"][field][NOW] = value
    write_prior(nets, FOLDER / f"{name}.prior")


if __name__ == "__main__":
    everything = supply(*map(Path, sys.argv[1:3]))
    for prior in sys.argv[3:] or SHARES:
        fit_shipped(prior, everything)
