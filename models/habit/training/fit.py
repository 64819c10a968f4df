"""Fitting a prior."""

from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

import numpy as np

from nextpick.models.habit.evidence import blind
from nextpick.models.habit.prior import write_prior
from nextpick.models.habit.simd import WIDTH, Array, aligned
from nextpick.models.habit.training.examples import Examples, Source, selections_in
from nextpick.models.habit.training.initial_weights import initial_weights
from nextpick.models.habit.training.sequences import record_sequences
from nextpick.models.habit.weights import NETWORK, READOUT, Schedule, preconditioners
from nextpick.models.predictor import SELECTED
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event

SCHEDULES = [
    Schedule(0.0012, 600, 0.0002, 0.01, 200, 3, 512),
    Schedule(0.0025, 400, 0.0003, 0, 50, 16, 256),
]

_BATCH, _PASSES, _MOST_EXAMPLES = 64, 20, 250_000
_RATE, _HEAD_RATE = 0.006, 0.02
_WARM_BATCHES, _MEAN_RATE, _SQUARE_RATE = 20, 0.1, 0.01
# Weights are pulled to their starting values by this much, divided by the number of selections.
_PULL, _HEAD_PULL, _STRONGEST_PULL = 3000, 300, 20
_COVARIANCE_BATCHES, _DAMPING = 1500, 0.005
_FITTED = NETWORK.fields["preconditioner"][1] // 4  # type: ignore[index]


def train(
    events: Sequence[Event],
    output: Path,
    *,
    seed: int = 0,
    zone: tzinfo | None = None,
    without: str | None = None,
) -> tuple[int, int]:
    """Fit a prior and write it. The same events and seed give the same file.

    `without` names a kind of evidence to leave out. Returns the histories and selections used.
    """
    rng = np.random.default_rng(seed)
    sequences = record_sequences(events, zone, rng)
    sequences = [each for each in sequences if (each["kind"][1:] == SELECTED).any()]
    if not sequences:
        raise NextpickError("nothing to train on: no user has a selection after their first event")
    write_prior(fit([Source(sequences)], rng, without), output)
    return len(sequences), int(selections_in(sequences).sum())


def fit(
    sources: list[Source],
    rng: np.random.Generator,
    without: str | None = None,
    most_examples: int = _MOST_EXAMPLES,
) -> Array:
    examples = Examples(sources, rng)
    nets, rates = initial_weights(rng), _each_weight(_RATE, _HEAD_RATE)
    nets["schedule"] = list(map(tuple, SCHEDULES))
    if without:
        blind(nets, without)
        blind(rates, without)
    _adamw(nets, examples, rates, min(most_examples, _PASSES * examples.selections))
    _precondition(nets, examples, rates["readout"] > 0)
    return nets


def _flat(nets: Array) -> Array:
    return nets.view(np.float32).reshape(2, -1)[:, :_FITTED]


def _each_weight(usual: float, of_heads: float) -> Array:
    values = aligned(NETWORK, 2)
    _flat(values)[:] = usual
    values["heads"] = values["head_bias"] = of_heads
    return values


def _adamw(nets: Array, examples: Examples, rates: Array, count: int) -> None:
    """Raise the log probability of `count` selections, at a rate that falls to zero."""
    weights, rates = _flat(nets), _flat(rates)
    pull = np.minimum(_flat(_each_weight(_PULL, _HEAD_PULL)) / examples.selections, _STRONGEST_PULL)
    start, mean, square = weights.copy(), np.zeros_like(weights), np.zeros_like(weights)
    batches = count // _BATCH + _WARM_BATCHES
    for batch in range(1, batches):
        gradient = _flat(examples.gradients(nets, _BATCH)[0])
        mean += _MEAN_RATE * (gradient - mean)
        square += _SQUARE_RATE * (gradient * gradient - square)
        step = mean / (np.sqrt(square / (1 - (1 - _SQUARE_RATE) ** batch)) + 1e-3)
        pace = min(batch / _WARM_BATCHES, 1 - batch / batches)
        weights += pace * rates * (step - pull * (weights - start))


def _precondition(nets: Array, examples: Examples, free: Array) -> None:
    """Turn users' steps by the inverse covariance of the readout's gradients.

    The inputs overlap heavily, so plain steps would be too long in a few directions and far too
    short in the others.
    """
    size, count = READOUT * WIDTH, 1
    gradients = np.zeros((2, _COVARIANCE_BATCHES, size))
    for batch in range(_COVARIANCE_BATCHES):
        summed, taken = examples.gradients(nets, 4)
        gradients[:, batch], count = (summed["readout"] * free).reshape(2, size), count + taken
    covariance = gradients.mT @ gradients / (count / 2)
    damping = _DAMPING + 10 / examples.selections
    inverse = np.linalg.inv(covariance + damping * np.eye(size)) * free.reshape(2, 1, size)
    nets["preconditioner"] = preconditioners(inverse)
