"""Where training starts: networks that already rank by votes and recency."""

import numpy as np

from nextpick.models.habit.features import event_features as cues
from nextpick.models.habit.features import item_features as traits
from nextpick.models.habit.network import NETWORK, OF_HIDDEN, OF_ITEM, SHARES, TRAITS
from nextpick.models.habit.simd import Array, aligned

# For each head, the doublings that every vote starts with, and those added for each unit of a cue.
_HEADS: tuple[tuple[float, dict[int, float]], ...] = (
    (2, {}),
    (3, {cues.AGE: -3}),
    (3, {cues.EVENTS_AGO: -5}),
    (4, {cues.DAYS_AGO: -6}),
    (3, {cues.HOURS_APART: -5}),
    (0, {cues.SAME_HOUR: 4, cues.HOURS_APART: -2, cues.DAYS_AGO: -2}),
    (-2, {cues.SAME_WEEKDAY: 3, cues.SAME_PART_OF_WEEK: 3, cues.HOURS_APART: -3}),
    (-3, {cues.AFTER_LAST: 6}),
    (-2, {cues.AFTER_LAST: 5, cues.EVENTS_AGO: -2, cues.PAUSES_APART: -3}),
    (-4, {cues.AFTER_LAST: 4, cues.AFTER_SECOND: 4}),
    (-2, {cues.SOON_AFTER_LAST: 2, cues.BEFORE_LAST: 3}),
    (3, {cues.PAUSES_APART: -5}),
    (0, {cues.SAME_NETWORK: 4, cues.NEARBY: 4}),
    (-2, {cues.ENDED_NEARBY: 6}),
    (3, {cues.GAPS_APART: -5, cues.NOT_CHOSEN: -2}),
    (0, {cues.AFTER_SAME_MOVE: 3, cues.PAUSES_APART: -5}),
)


def untrained(rng: np.random.Generator) -> Array:
    nets = aligned(NETWORK, 2)
    for head, (bias, weights) in enumerate(_HEADS):
        nets["head_bias"][:, head] = bias
        for cue, weight in weights.items():
            nets["heads"][:, cue, head] = weight
    for layer in ("from_item", "from_standing"):
        nets[layer] = rng.normal(0, 0.05, nets[layer].shape)
    readout = nets["readout"]
    readout[:, OF_HIDDEN:] = rng.normal(0, 0.1, readout[:, OF_HIDDEN:].shape)
    readout[:, OF_ITEM + SHARES] = 0.25
    readout[:, OF_ITEM + TRAITS, traits.RECENCY] = -1
    return nets
