"""Fitting a prior."""

from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

import numpy as np

from models.habit import traits
from models.habit.gradient import BACK
from models.habit.heads import HEADS
from models.habit.lanes import WIDTH
from models.habit.network import NETWORK, OF_HIDDEN, OF_ITEM, READOUT, SHARES, TRAITS, WORK, aligned
from models.habit.past import FIELDS, MARGIN, WINDOW, Array
from models.habit.prior import write_prior
from models.habit.replay import PLAYER, add_examples, seed_players
from models.habit.steps import AHEAD, NOW
from models.habit.tapes import record_tapes
from models.predictor import SELECTED
from schemas.errors import NextpickError
from schemas.events import Event

H = dict(
    players=512,
    batch=64,
    passes=6,
    turns=200_000,
    rate=0.01,
    hrate=3,
    decay=0.1,
    hdecay=0.01,
    power=0.5,
    hide=0.2,
    thin=0.0,
    moments=(NOW, AHEAD),
    skip=12,
    init=0.1,
)


def train(
    events: Sequence[Event], output: Path, *, seed: int = 0, zone: tzinfo | None = None
) -> None:
    """Fit a prior and write it. The same events and seed give the same file."""
    rng = np.random.default_rng(seed)
    write_prior(fit(record_tapes(events, zone, rng), rng), output)


def untrained(rng: np.random.Generator) -> Array:
    """Networks that already rank by votes and recency."""
    nets = aligned(NETWORK, 2)
    for head, weights in enumerate(HEADS):
        for cue, weight in weights.items():
            nets["heads"][:, cue, head] = weight
    for layer in ("from_item", "from_standing"):
        nets[layer] = rng.normal(0, H["init"], nets[layer].shape)
    readout = nets["readout"]
    readout[:, OF_HIDDEN:] = rng.normal(0, 0.1, readout[:, OF_HIDDEN:].shape)
    readout[:, OF_ITEM + SHARES] = 0.25
    readout[:, OF_ITEM + TRAITS, traits.RECENCY] = -1
    return nets


def _cast(tapes: list[Array], sizes: Array, rng: np.random.Generator) -> tuple[Array, int]:
    """Players for the tapes, and the rows that they need in all."""
    shares = np.cumsum(sizes ** H["power"])
    count = max(H["players"], 2 * len(tapes))
    tape = np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1])
    ends = np.cumsum([len(each) for each in tapes])
    rows = np.array([each["row"].max() + 1 for each in tapes])[tape]
    players = np.zeros(count, PLAYER)
    players["at"] = players["start"] = np.append(0, ends)[tape]
    players["end"], players["first_row"], players["rows"] = ends[tape], np.cumsum(rows) - rows, 1
    for shown in ("lengths", "networks", "positions"):
        players[shown] = rng.random(count) >= H["hide"]
    most = np.maximum((players["end"] - players["start"]) / 60, 1)
    players["thinning"] = np.where(
        rng.random(count) < H["thin"], np.rint(most ** rng.random(count)), 1
    )
    return players, rows.sum()


def fit(tapes: list[Array], rng: np.random.Generator) -> Array:
    tapes = [tape for tape in tapes if (tape["kind"][1:] == SELECTED).any()]
    if not tapes:
        raise NextpickError("nothing to train on: no user has a selection after their first event")
    sizes = np.array([(tape["kind"] == SELECTED).sum() for tape in tapes])
    steps = np.concatenate(tapes)
    players, rows = _cast(tapes, sizes, rng)
    pasts = np.zeros((len(players), FIELDS, WINDOW + MARGIN), np.uint16)
    all_traits = np.zeros((rows, WIDTH), np.float32)
    nets, slopes, work, back = untrained(rng), aligned(NETWORK, 2), aligned(WORK), aligned(BACK)
    own = np.zeros((READOUT, WIDTH), np.float32)
    seed_players(rng.integers(2**32))

    def run(turns, moment):
        return add_examples(
            steps, players, pasts, all_traits, turns, nets, moment, own, work, back, slopes
        )

    run(
        np.stack(
            [
                np.arange(len(players)),
                rng.integers((players["end"] - players["start"]) // players["thinning"]),
            ],
            1,
        ),
        NOW,
    )
    turns = min(H["turns"], H["passes"] * sizes.sum()) * len(steps) / sizes.sum()
    batch = int(H["batch"] * len(steps) / sizes.sum())
    batches = int(turns // batch) + 1
    weights, slope = nets.view(np.float32), slopes.view(np.float32)
    start, mean, square = weights.copy(), np.zeros_like(weights), np.zeros_like(weights)
    rates, decays = aligned(NETWORK, 2), aligned(NETWORK, 2)
    rates.view(np.float32)[:] = H["rate"]
    rates["heads"] *= H["hrate"]
    decays.view(np.float32)[:] = H["decay"]
    decays["heads"] = H["hdecay"]
    rates, decays = rates.view(np.float32), decays.view(np.float32)
    for done in range(batches):
        slope[:] = 0
        for moment in H["moments"]:
            run(rng.integers((0, 1), (len(players), H["skip"]), (batch, 2)), moment)
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope * slope - square)
        pace = min((done + 1) / 20, 1 - done / batches)
        step = mean / (np.sqrt(square / (1 - 0.99 ** (done + 1))) + 1e-3)
        weights += pace * rates * (step - decays * (weights - start))
    return nets
