"""Why an item is likely: the evidence without which the network would find it less so.

An item can gain from a kind of evidence only because the others lack it. So a reason is given only
if the user's own past also bears it out.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nextpick.models.habit.evidence import KINDS, blind, blind_readout
from nextpick.models.habit.facts import Facts
from nextpick.models.habit.network import ABSENT
from nextpick.models.habit.simd import Array, Record
from nextpick.models.habit.state import NOW, view
from nextpick.models.predictor import Context

# Makes a pass for `now` with these networks, this state and these signals, and returns its `WORK`.
Look = Callable[[Array, bytearray, dict[str, str]], Record]
# By how many bits something raises each row's odds, and its words for a row, if they are true.
Candidate = tuple[Array, Callable[[int], str | None]]

_MOST = 3
_LEAST_BITS = 0.15  # A reason raises the item's odds by at least a tenth.


def reasons(
    look: Look,
    nets: Array,
    state: bytearray,
    context: Context,
    codes: dict[str, tuple[int, int]],
    rows: list[int],
) -> list[list[str]]:
    """`codes` has the codes of each signal's name and value."""
    signals = context.signals or {}
    facts = Facts(view(state), look(nets, state, signals), context.time)
    candidates = _of_network(look, nets, state, facts) if any(map(facts.knows, rows)) else []
    if candidates and codes:
        bits = _bits(look(nets, state, signals), facts.rows)
        for name, pair in codes.items():
            others = {other: value for other, value in signals.items() if other != name}
            gains = bits - _bits(look(nets, state, others), facts.rows)
            words = f"usual when {name} is {signals[name]}"
            candidates.append((gains, partial(facts.of_signal, words, *pair)))

    def explain(row: int) -> list[str]:
        if not facts.knows(row):
            return ["used before"]
        strong = [each for each in candidates if each[0][row] >= _LEAST_BITS]
        strong.sort(key=lambda each: -each[0][row])
        words = filter(None, (put(row) for _, put in strong))
        return list(dict.fromkeys(words))[:_MOST] or [facts.at_least(row)]

    return list(map(explain, rows))


def _of_network(look: Look, nets: Array, state: bytearray, facts: Facts) -> list[Candidate]:
    work = look(nets, state, {})
    votes, bits = work["all_votes"].copy(), _bits(work, facts.rows)

    def without(*kinds: str) -> Array:
        blinded, copy = nets[: NOW + 1].copy(), state.copy()
        for kind in kinds:
            blind(blinded, kind)
            blind_readout(view(copy).header["change"], kind)
        # Each head keeps its total of votes, so that only their division changes.
        blinded["head_bias"] += np.log2(votes / look(blinded, copy, {})["all_votes"])
        return _bits(look(blinded, copy, {}), facts.rows)

    found: list[Candidate] = [
        (bits - without(kind), partial(facts.of_kind, kind)) for kind in KINDS
    ]
    return [*found, (without(*KINDS), facts.of_frequency)]


def _bits(work: Record, rows: int) -> Array:
    """Log odds among the known items, relative to those of an even share."""
    scores = work["final_scores"][:rows].astype(float)
    known = scores[1:][scores[1:] > ABSENT / 2]
    probabilities = np.exp2((scores - np.logaddexp2.reduce(known)).clip(-30, -1e-9))
    return np.log2(probabilities / (1 - probabilities) * max(len(known) - 1, 1))
