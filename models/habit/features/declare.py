"""How features are declared. Indices, counts and padding all follow from the declarations."""

from math import inf
from typing import NamedTuple

import numpy as np

from nextpick.models.habit.simd import WIDTH, Array


class Feature(NamedTuple):
    """Priors and stored users know a feature by name, so one whose meaning changes is renamed."""

    name: str
    evidence: str  # Its kind, for reasons and ablations. "" is none.
    unit: float = 1  # The value is multiplied by this,
    centre: float = 0  # and this is taken off last, so that inputs lie around zero.
    is_share: bool = False  # Whether it is first divided by 1 + its sum over the items.
    values: int = 0  # If set, it is a whole number below this, and its unit is 1.
    # An item feature can also keep itself up to date:
    counts: tuple[int, ...] = ()  # It gains 1 at the item's events of these kinds.
    half_life: float = inf  # In seconds.
    per_second: float = 0  # What it gains as time passes,
    per_event: float = 0  # and at each event of any item.
    period: float = 0  # If set, the network sees its distance from a multiple of this.


class Features(list[Feature]):
    def add(self, feature: Feature) -> int:
        """Returns the feature's index."""
        assert feature.name not in self.names()
        self.append(feature)
        return len(self) - 1

    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self)

    def vectors(self, field: str, blank: float = 0) -> Array:
        """One field of every feature, padded to whole vectors."""
        values = [getattr(feature, field) for feature in self]
        return np.array(values + [blank] * (-len(self) % WIDTH), np.float32)


def remembered(name: str, evidence: str) -> list[Feature]:
    """What long memory gives: an item's selections in a context, and its share of all there."""
    return [
        Feature(f"{name}_count", evidence, 4),
        Feature(f"{name}_share", evidence, 64, is_share=True),
    ]


def groups(count: int) -> int:
    """The vectors that hold this many values."""
    return -(-count // WIDTH)
