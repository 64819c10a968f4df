"""The supply of training examples."""

import numpy as np

from nextpick.models.habit.features.past import FIELDS, MARGIN, WINDOW
from nextpick.models.habit.network import NETWORK, WORK
from nextpick.models.habit.simd import WIDTH, Array, aligned
from nextpick.models.habit.state import AHEAD, NOW, USER
from nextpick.models.habit.training.gradient import BACK
from nextpick.models.habit.training.players import PLAYER, add_examples, seed_strides
from nextpick.models.predictor import SELECTED

_FEWEST_PLAYERS = 512
_LONGEST_TURN = 12
_VEILED = 0.2  # Share of players that see no durations, no networks, or no positions.
_THINNED = 0.3  # Share that skip events, to stand in for sparser users.
_SHORTEST_THINNED = 60


class Examples:
    """A user's share of the examples goes with the square root of their selections."""

    def __init__(self, tapes: list[Array], rng: np.random.Generator) -> None:
        selections = np.array([(tape["kind"] == SELECTED).sum() for tape in tapes])
        steps, self._rng = np.concatenate(tapes), rng
        self.selections = int(selections.sum())
        self._turns_each = len(steps) / self.selections

        shares, count = np.cumsum(np.sqrt(selections)), max(_FEWEST_PLAYERS, len(tapes))
        played = np.searchsorted(shares, (np.arange(count) + 0.5) / count * shares[-1])
        lengths = np.array([len(tape) for tape in tapes])
        rows = np.array([tape["row"].max() + 1 for tape in tapes])[played]
        players, users = np.zeros(count, PLAYER), np.zeros(count, USER)
        players["end"], lengths = np.cumsum(lengths)[played], lengths[played]
        players["at"] = players["start"] = players["end"] - lengths
        players["first_row"], users["rows"] = np.cumsum(rows) - rows, 1
        for sense in ("sees_lengths", "sees_networks", "sees_positions"):
            players[sense] = rng.random(count) >= _VEILED
        strides = np.maximum(lengths / _SHORTEST_THINNED, 1) ** rng.random(count)
        players["stride"] = np.where(rng.random(count) < _THINNED, np.rint(strides), 1)

        pasts = np.zeros((count, FIELDS, WINDOW + MARGIN), np.uint16)
        self._cast = steps, players, users, pasts, np.zeros((rows.sum(), WIDTH), np.float32)
        self._work, self._back, self._slopes = aligned(WORK), aligned(BACK), aligned(NETWORK, 2)
        seed_strides(int(rng.integers(2**32)))
        head_starts = rng.integers(lengths // players["stride"])
        self._take(np.stack([np.arange(count), head_starts], axis=1), NOW, aligned(NETWORK, 2))

    def slopes(self, nets: Array, about: int) -> tuple[Array, int]:
        """The summed slopes of about this many examples a moment, and how many there were in all.

        The slopes are overwritten by the next call.
        """
        self._slopes.view(np.uint8).fill(0)
        highest, shape = (len(self._cast[1]), _LONGEST_TURN), (round(about * self._turns_each), 2)
        turns = self._rng.integers((0, 1), highest, (2, *shape))
        return self._slopes, sum(self._take(turns[each], each, nets) for each in (NOW, AHEAD))

    def _take(self, turns: Array, moment: int, nets: Array) -> int:
        return add_examples(self._cast, turns, moment, nets, self._work, self._back, self._slopes)
