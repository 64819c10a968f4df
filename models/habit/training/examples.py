"""The supply of training examples."""

from typing import NamedTuple

import numpy as np

from nextpick.models.habit.network import WORK
from nextpick.models.habit.simd import Array, aligned
from nextpick.models.habit.state import AHEAD, NOW, Room, blank
from nextpick.models.habit.training.cursors import CURSOR, add_examples, seed_strides
from nextpick.models.habit.training.gradient import BACK
from nextpick.models.habit.weights import NETWORK
from nextpick.models.predictor import SELECTED

_FEWEST_CURSORS = 512
_LONGEST_TURN = 12
_VEILED = 0.2  # Share of cursors that see no durations, no networks, or no coordinates.
_THINNED = 0.3  # Share that skip events, to stand in for sparser users.
_SHORTEST_THINNED = 60


class Source(NamedTuple):
    """Sequences of `STEP`, and their share of the examples."""

    sequences: list[Array]
    share: float = 1.0


def selections_in(sequences: list[Array]) -> Array:
    return np.array([(sequence["kind"] == SELECTED).sum() for sequence in sequences])


class Examples:
    """Within a source, a user's share goes with the square root of their selections."""

    def __init__(self, sources: list[Source], rng: np.random.Generator) -> None:
        sequences = [sequence for source in sources for sequence in source.sequences]
        selections = selections_in(sequences)
        steps, self._rng = np.concatenate(sequences), rng
        self.selections = int(selections.sum())
        self._turns_each = len(steps) / self.selections

        roots = [np.sqrt(selections_in(source.sequences)) for source in sources]
        shares = np.concatenate(
            [s.share * r / r.sum() for s, r in zip(sources, roots, strict=True)]
        )
        count = max(_FEWEST_CURSORS, 2 * len(sequences))
        played = np.searchsorted(np.cumsum(shares), (np.arange(count) + 0.5) / count * shares.sum())
        lengths = np.array([len(sequence) for sequence in sequences])
        cursors = np.zeros(count, CURSOR)
        cursors["end"], lengths = np.cumsum(lengths)[played], lengths[played]
        cursors["at"] = cursors["start"] = cursors["end"] - lengths
        for sense in ("sees_lengths", "sees_networks", "sees_coordinates"):
            cursors[sense] = rng.random(count) >= _VEILED
        strides = np.maximum(lengths / _SHORTEST_THINNED, 1) ** rng.random(count)
        cursors["stride"] = np.where(rng.random(count) < _THINNED, np.rint(strides), 1)

        blanks = [blank(0, Room.enough(len(s), s["row"].max() + 1)) for s in sequences]
        sizes = np.array(list(map(len, blanks)))[played]
        cursors["state_end"], cursors["state_start"] = np.cumsum(sizes), np.cumsum(sizes) - sizes
        states = np.frombuffer(bytearray().join(blanks[each] for each in played), np.uint8)

        self._supply = steps, cursors, states
        self._work, self._back, self._gradients = aligned(WORK), aligned(BACK), aligned(NETWORK, 2)
        seed_strides(int(rng.integers(2**32)))
        skipped = rng.integers(lengths // cursors["stride"])
        self._take(np.stack([np.arange(count), skipped], axis=1), NOW, aligned(NETWORK, 2))

    def gradients(self, nets: Array, about: int) -> tuple[Array, int]:
        """The summed gradients of about this many examples a moment, and their number in all.

        The gradients are overwritten by the next call.
        """
        self._gradients.view(np.uint8).fill(0)
        highest, shape = (len(self._supply[1]), _LONGEST_TURN), (round(about * self._turns_each), 2)
        turns = self._rng.integers((0, 1), highest, (2, *shape))
        return self._gradients, sum(self._take(turns[each], each, nets) for each in (NOW, AHEAD))

    def _take(self, turns: Array, moment: int, nets: Array) -> int:
        work, back = self._work, self._back
        return add_examples(self._supply, turns, moment, nets, work, back, self._gradients)
