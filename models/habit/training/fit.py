"""Fitting a prior."""

from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

import numpy as np

from nextpick.models.habit.features.evidence import KINDS, Evidence, blind
from nextpick.models.habit.network import NETWORK, READOUT
from nextpick.models.habit.prior import write_prior
from nextpick.models.habit.simd import WIDTH, Array, aligned
from nextpick.models.habit.training.examples import Examples
from nextpick.models.habit.training.initial_weights import untrained
from nextpick.models.habit.training.sequences import record_tapes
from nextpick.models.predictor import SELECTED
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event

_BATCH, _PASSES, _MOST_EXAMPLES = 64, 20, 250_000
_RATE, _HEAD_RATE = 0.006, 0.02
_WARM_BATCHES, _MEAN_RATE, _SQUARE_RATE = 20, 0.1, 0.01
# Weights are pulled to their starting values by this much, divided by the number of selections.
_PULL, _HEAD_PULL, _STRONGEST_PULL = 4000, 400, 20
_STEERING_BATCHES, _DAMPING = 1500, 0.01
_FITTED = NETWORK.fields["steering"][1] // 4  # type: ignore[index]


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
    tapes = [t for t in record_tapes(events, zone, rng) if (t["kind"][1:] == SELECTED).any()]
    if not tapes:
        raise NextpickError("nothing to train on: no user has a selection after their first event")
    examples = Examples(tapes, rng)
    write_prior(fit(examples, rng, KINDS[without] if without else Evidence()), output)
    return len(tapes), examples.selections


def fit(examples: Examples, rng: np.random.Generator, without: Evidence) -> Array:
    nets, rates = untrained(rng), _each_weight(_RATE, _HEAD_RATE)
    blind(nets, without)
    blind(rates, without)
    _climb(nets, examples, rates)
    _steer(nets, examples, rates["readout"] > 0)
    return nets


def _flat(nets: Array) -> Array:
    return nets.view(np.float32).reshape(2, -1)[:, :_FITTED]


def _each_weight(usual: float, of_heads: float) -> Array:
    values = aligned(NETWORK, 2)
    _flat(values)[:] = usual
    values["heads"] = values["head_bias"] = of_heads
    return values


def _climb(nets: Array, examples: Examples, rates: Array) -> None:
    """Raise the log probability of selections by AdamW, at a rate that falls to zero."""
    weights, rates = _flat(nets), _flat(rates)
    pull = np.minimum(_flat(_each_weight(_PULL, _HEAD_PULL)) / examples.selections, _STRONGEST_PULL)
    start, mean, square = weights.copy(), np.zeros_like(weights), np.zeros_like(weights)
    batches = min(_MOST_EXAMPLES, _PASSES * examples.selections) // _BATCH + _WARM_BATCHES
    for batch in range(1, batches):
        slope = _flat(examples.slopes(nets, _BATCH)[0])
        mean += _MEAN_RATE * (slope - mean)
        square += _SQUARE_RATE * (slope * slope - square)
        step = mean / (np.sqrt(square / (1 - (1 - _SQUARE_RATE) ** batch)) + 1e-3)
        pace = min(batch / _WARM_BATCHES, 1 - batch / batches)
        weights += pace * rates * (step - pull * (weights - start))


def _steer(nets: Array, examples: Examples, free: Array) -> None:
    """Turn users' steps by the inverse covariance of the readout's slopes.

    The inputs overlap heavily, so plain steps would be too long in a few directions and far too
    short in the others.
    """
    size, count = READOUT * WIDTH, 1
    slopes = np.zeros((2, _STEERING_BATCHES, size))
    for batch in range(_STEERING_BATCHES):
        summed, taken = examples.slopes(nets, 4)
        slopes[:, batch], count = (summed["readout"] * free).reshape(2, size), count + taken
    covariance = slopes.mT @ slopes / (count / 2)
    damping = _DAMPING + 10 / examples.selections
    steering = np.linalg.inv(covariance + damping * np.eye(size)) * free.reshape(2, 1, size)
    nets["steering"] = steering.reshape(2, size, READOUT, WIDTH).swapaxes(1, 2)
