"""The kinds of evidence that the network uses, and how to blind it to one."""

import numpy as np

from nextpick.models.habit.features.event_features import EVENT_FEATURES
from nextpick.models.habit.features.present_features import PRESENT_FEATURES
from nextpick.models.habit.simd import WIDTH, Array
from nextpick.models.habit.weights import ITEM_SCALES, LABELS

_KIND_OF = {each.name: each.evidence for each in EVENT_FEATURES + ITEM_SCALES + PRESENT_FEATURES}
_KIND_OF |= {label: "recency" for label in LABELS["readout"] if label.startswith("bucket ")}

KINDS = tuple(filter(None, dict.fromkeys(_KIND_OF.values())))
_READS = {
    (layer, kind): np.array([_KIND_OF.get(label) == kind for label in labels])
    for layer, labels in LABELS.items()
    for kind in KINDS
}


def blind_readout(readout: Array, kind: str) -> None:
    """Zero what reads this evidence, in an array whose last two axes are a readout's."""
    readout[..., _READS["readout", kind].reshape(-1, WIDTH)] = 0


def blind(nets: Array, kind: str) -> None:
    """Zero every weight that reads this evidence."""
    for layer in ("heads", "from_item", "from_bucket"):
        nets[layer][..., _READS[layer, kind], :] = 0
    blind_readout(nets["readout"], kind)
