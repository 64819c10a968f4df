"""Where training starts: networks that already rank by votes and recency."""

import numpy as np

from nextpick.models.habit.features import event_features as event
from nextpick.models.habit.simd import WIDTH, Array, aligned
from nextpick.models.habit.weights import LABELS, NETWORK, OF_HIDDEN

# For each head, the log weight that every vote starts with, and what each feature adds to it.
_HEADS: tuple[tuple[float, dict[int, float]], ...] = (
    (2, {}),
    (3, {event.AGE: -3}),
    (3, {event.EVENTS_AGO: -5}),
    (4, {event.DAYS_AGO: -6}),
    (3, {event.HOURS_APART: -5}),
    (0, {event.SAME_HOUR: 4, event.HOURS_APART: -2, event.DAYS_AGO: -2}),
    (-2, {event.SAME_WEEKDAY: 3, event.SAME_PART_OF_WEEK: 3, event.HOURS_APART: -3}),
    (-3, {event.AFTER_LAST: 6}),
    (-2, {event.AFTER_LAST: 5, event.EVENTS_AGO: -2, event.PAUSES_APART: -3}),
    (-4, {event.AFTER_LAST: 4, event.AFTER_SECOND: 4}),
    (-2, {event.SOON_AFTER_LAST: 2, event.BEFORE_LAST: 3}),
    (3, {event.PAUSES_APART: -5}),
    (0, {event.SAME_NETWORK: 4, event.NEARBY: 4}),
    (-2, {event.ENDED_NEARBY: 6}),
    (3, {event.GAPS_APART: -5, event.NOT_CHOSEN: -2}),
    (0, {event.AFTER_SAME_MOVE: 3, event.PAUSES_APART: -5}),
)
_READOUT = {"rank": -1}


def initial_weights(rng: np.random.Generator) -> Array:
    nets = aligned(NETWORK, 2)
    for head, (bias, weights) in enumerate(_HEADS):
        nets["head_bias"][:, head] = bias
        for feature, weight in weights.items():
            nets["heads"][:, feature, head] = weight
    for layer in ("from_item", "from_bucket"):
        nets[layer] = rng.normal(0, 0.05, nets[layer].shape)
    readout = nets["readout"]
    readout[:, OF_HIDDEN:] = rng.normal(0, 0.1, readout[:, OF_HIDDEN:].shape)
    for at, label in enumerate(LABELS["readout"]):
        if label.startswith("share "):
            readout[:, at // WIDTH, at % WIDTH] = 0.25
        elif label in _READOUT:
            readout[:, at // WIDTH, at % WIDTH] = _READOUT[label]
    return nets
