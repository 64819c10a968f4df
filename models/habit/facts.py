"""The words of each reason, and whether a user's past bears them out."""

import numpy as np

from nextpick.models.habit.features import item_features as item
from nextpick.models.habit.features import tallies, transitions, window
from nextpick.models.habit.features.window import DAY, LEVELS, SPAN
from nextpick.models.habit.simd import Array, Record
from nextpick.models.habit.state import User
from nextpick.models.predictor import SELECTED

_WORDS = {
    "sequence": "tends to follow what was just used",
    "pauses": "tends to come after a pause like this",
    "hour": "usual at this time of day",
    "weekday": "usual on this day of the week",
    "place": "usual at this place",
}
_RECENT_ITEMS, _RECENT_SECONDS = 5, 3 * 86_400
_FEWEST, _OFTEN = 2, 2.5  # Selections, for "usual" and for "often".
_NOTHING = 1e-5  # A count fades to just above 0.
_NEAR_MINUTES, _NEAR_STEPS = 90, 15  # About 300 m.


def _usual(matching: Array, chosen: Array, row: int) -> bool:
    """Whether the row has more of the matching selections than of all selections, and several."""
    more = matching[row] * chosen.sum() > chosen[row] * matching.sum()
    return bool(more and matching[row] >= _FEWEST)


def _round_distance(values: Array, value: int, period: int) -> Array:
    apart = (values - value) % period
    return np.minimum(apart, period - apart)


class Facts:
    """`work` holds a pass for the present."""

    def __init__(self, user: User, work: Record, time: float) -> None:
        self.rows = int(user.header["rows"])
        self._signals, self._pause = user.signals, max(time - int(user.header["clock"]), 0)
        self._features = user.items["features"][: self.rows]
        self._counts: dict[str, list[tuple[Array, Array]]] = {kind: [] for kind in _WORDS}
        self._count_window(user, work["present"].astype(int))
        self._count_long_memory(user, work["keys"])

    def _count_long_memory(self, user: User, bins_now: Array) -> None:
        for tally, (_, kind, bins) in enumerate(tallies.TALLIES):
            key, a_day = bins_now[tally], bins // 7
            near = (int(key + 0.5) - np.arange(2)) % bins
            near = int(key) // a_day * a_day + np.arange(a_day) if kind == "weekday" else near
            counters = user.items["counters"][:, tallies.STARTS[tally] + near]
            totals = user.items["totals"][:, tally].astype(float)
            self._counts[kind].append((counters.sum(axis=1, dtype=float), totals))
        keys, counts = user.transitions["key"], user.transitions["count"]
        rows = (keys >> transitions.CHOSEN) % transitions.SLOTS + 1
        after = (keys >> transitions.LAST) + 1 == user.window.wide[window.ROW, 1]
        self._counts["sequence"].append(
            (np.bincount(rows, counts * after, self.rows), np.bincount(rows, counts, self.rows))
        )

    def _count_window(self, user: User, now: Array) -> None:
        count = int(user.header["count"])
        wide, narrow = (fields[:, 1 : count + 1].astype(int) for fields in user.window)
        rows, minutes = wide[window.ROW], wide[window.MINUTE]
        here = np.zeros(count, bool)
        for network in (window.WIFI, window.CELL):
            here |= (wide[network] == now[network]) & (now[network] > 0)
        steps = [
            _round_distance(wide[axis], now[axis], SPAN) for axis in (window.NORTH, window.EAST)
        ]
        here |= (np.hypot(*steps) <= _NEAR_STEPS) & (wide[window.NORTH] * now[window.NORTH] > 0)
        matches = {
            "sequence": user.window.wide[window.ROW, 2 : count + 2] == rows[:1],
            "pauses": abs(narrow[window.PAUSE] / LEVELS - np.log2(1 + self._pause)) <= 1,
            "hour": _round_distance(minutes, now[window.MINUTE], DAY) <= _NEAR_MINUTES,
            "weekday": minutes // DAY == now[window.MINUTE] // DAY,
            "place": here,
        }
        selected = narrow[window.KIND] == SELECTED
        chosen = np.bincount(rows, selected, self.rows)
        for kind, match in matches.items():
            self._counts[kind].append((np.bincount(rows, selected & match, self.rows), chosen))

    def knows(self, row: int) -> bool:
        return row < self.rows and bool(self._features[row, item.RANK])

    def of_kind(self, kind: str, row: int) -> str | None:
        features = self._features[row]
        if kind in _WORDS:
            usual = any(_usual(*counts, row) for counts in self._counts[kind])
            return _WORDS[kind] if usual else None
        if features[item.SINCE_EVENT] + self._pause > _RECENT_SECONDS:
            return None
        if features[item.LAST_MISSED]:
            return "a missed call to return"
        if features[item.LAST_INCOMING]:
            return "called you recently"
        recent = kind == "recency" and features[item.RANK] <= _RECENT_ITEMS
        return "used recently" if recent else None

    def of_frequency(self, row: int) -> str | None:
        return "used often" if self._features[row, item.SELECTIONS] >= _OFTEN else None

    def of_signal(self, words: str, name: int, value: int, row: int) -> str | None:
        for signal in self._signals[self._signals["name"] == name]:
            rows, counts = signal["rows"], signal["counts"]
            matching = np.bincount(rows, counts * (signal["values"] == value), self.rows)
            if _usual(matching, np.bincount(rows, counts, self.rows), row):
                return words
        return None

    def at_least(self, row: int) -> str:
        """What can be said when nothing stands out."""
        never_chosen = self._features[row, item.SELECTIONS] < _NOTHING
        return "called you before" if never_chosen else "used before"
