"""Why an item is likely: the evidence without which the network would find it less so."""

from collections.abc import Callable

import numpy as np

from nextpick.models.habit.features import item_features as traits
from nextpick.models.habit.features.evidence import KINDS, blind, blind_readout
from nextpick.models.habit.network import ABSENT
from nextpick.models.habit.simd import Array
from nextpick.models.habit.state import NOW

# Makes a pass for `now` with these networks and this user record, and returns its `WORK`.
Look = Callable[[Array, Array], Array]

_MOST = 3
_LEAST_BITS = 0.15  # A reason raises the item's odds by at least a tenth.
_OFTEN = "often"
_WORDS = {
    "sequence": "tends to follow what was just used",
    "pauses": "tends to come after a pause like this",
    "hour": "usual at this time of day",
    "weekday": "usual on this day of the week",
    "place": "usual at this place",
}
_RECENT_ITEMS, _RECENT_SECONDS = 5, 3 * 86_400


def reasons(
    look: Look, nets: Array, users: Array, items: Array, pause: float, rows: list[int]
) -> list[list[str]]:
    """For these rows of the traits `items`, `pause` seconds after the latest event."""
    learned = {row for row in rows if row < len(items) and items[row, traits.RECENCY]}
    gains = _gains(look, nets, users, len(items)) if learned else {}

    def explain(row: int) -> list[str]:
        strong = [kind for kind in gains if row in learned and gains[kind][row] >= _LEAST_BITS]
        strong.sort(key=lambda kind: -gains[kind][row])
        words = filter(None, (_put(kind, items[row], pause) for kind in strong))
        return list(dict.fromkeys(words))[:_MOST] or ["used before"]

    return list(map(explain, rows))


def _put(kind: str, item: Array, pause: float) -> str | None:
    """The words for a kind of evidence. None if the item gains only by what the others lack."""
    if kind in ("recency", "calls"):
        if item[traits.SINCE_EVENT] + pause > _RECENT_SECONDS:
            return None
        if item[traits.LAST_MISSED]:
            return "a missed call to return"
        if item[traits.LAST_INCOMING]:
            return "called you recently"
        return (
            "used recently" if kind == "recency" and item[traits.RECENCY] <= _RECENT_ITEMS else None
        )
    if item[traits.SELECTIONS] + item[traits.RECEIVED] < 1.1:
        return None
    return "used often" if kind == _OFTEN else _WORDS[kind]


def _gains(look: Look, nets: Array, users: Array, rows: int) -> dict[str, Array]:
    """By how many bits each kind of evidence raises each row's odds."""
    work = look(nets, users)
    votes, bits = work["all_votes"].copy(), _bits(work["scores"][:rows])

    def without(*kinds: str) -> Array:
        blinded, user = nets[: NOW + 1].copy(), users.copy()
        for kind in kinds:
            blind(blinded, KINDS[kind])
            blind_readout(user["change"], KINDS[kind])
        # Each head keeps its total of votes, so that only their division changes.
        blinded["head_bias"] += np.log2(votes / look(blinded, user)["all_votes"])
        return _bits(look(blinded, user)["scores"][:rows])

    gains = {kind: bits - without(kind) for kind in KINDS}
    gains[_OFTEN] = without(*KINDS)
    return gains


def _bits(scores: Array) -> Array:
    """Log odds among the known items, relative to those of an even share."""
    known = scores[1:][scores[1:] > ABSENT].astype(float)
    chances = np.exp2((scores - np.logaddexp2.reduce(known)).clip(-30, -1e-9))
    return np.log2(chances / (1 - chances) * max(len(known) - 1, 1))
