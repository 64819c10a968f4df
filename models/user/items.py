"""The items of one user and domain. Predictors know an item only by its slot."""

from msgspec import Struct, field

NO_SLOT = -1
_HALF_LIFE = 30 * 86_400


class Items(Struct, array_like=True, dict=True):
    """`names`, `counts` and `times` are indexed by slot. A free slot has the name ""."""

    names: list[str] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    recent: list[int] = field(default_factory=list)  # The candidates, most recent first.

    def __post_init__(self) -> None:
        self.slots = dict(zip(self.names, range(len(self.names)), strict=True))
        self.slots.pop("", None)

    def add(self, name: str) -> int:
        """Make `name` a candidate that has no event yet."""
        if len(self.recent) == len(self.names):
            slot = len(self.names)
            self.names.append(name)
            self.counts.append(0)
            self.times.append(0.0)
        else:
            slot = self.names.index("")
            self.names[slot] = name
        self.slots[name] = slot
        self.recent.append(slot)
        return slot

    def touch(self, slot: int, time: float) -> None:
        self.counts[slot] += 1
        self.times[slot] = time
        self.recent.remove(slot)
        self.recent.insert(0, slot)

    def drop(self, slot: int) -> None:
        del self.slots[self.names[slot]]
        self.names[slot], self.counts[slot], self.times[slot] = "", 0, 0.0
        self.recent.remove(slot)

    def least_useful(self, now: float) -> int:
        """Of the less recent half, the item whose count, halved for each idle month, is least."""
        older = reversed(self.recent[len(self.recent) // 2 :])
        return min(
            older, key=lambda s: self.counts[s] * 0.5 ** ((now - self.times[s]) / _HALF_LIFE)
        )
