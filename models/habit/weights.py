"""A network's weights, and which input each of them reads."""

from typing import Any, NamedTuple

import numpy as np

from nextpick.models.habit.features.declare import Features, groups, remembered
from nextpick.models.habit.features.event_features import EVENT_FEATURES
from nextpick.models.habit.features.item_features import ITEM_FEATURES
from nextpick.models.habit.features.present_features import PRESENT_FEATURES
from nextpick.models.habit.features.tallies import TALLIES
from nextpick.models.habit.features.transitions import READINGS
from nextpick.models.habit.simd import WIDTH, Array, floats

BLOCKS = 2  # Of sixteen hidden units.
MEMORIES = [*((tally.name, tally.evidence) for tally in TALLIES), *READINGS]
ITEM_SCALES = Features(ITEM_FEATURES + [each for pair in MEMORIES for each in remembered(*pair)])

# Where each part of the inputs starts: those of an item, and those of all items of one bucket.
SHARES, FEATURES = 0, WIDTH
BUCKET_SHARES, WHICH_BUCKET, EVIDENCE, PRESENT = range(0, 4 * WIDTH, WIDTH)


class Schedule(NamedTuple):
    """How a network is used. A user's steps shrink, and become rarer, with their selections."""

    early_rate: float  # The readout's rate is `late_rate + early_rate / (1 + selections / early)`.
    early: float
    late_rate: float
    bias_rate: float
    thinned_every: float  # One selection in `1 + selections // thinned_every` gives a step,
    sparsest: float  # but at least one in this many.
    reach: float  # How many of the latest events vote.
    gain_rate: float = 0  # How fast `early_rate` grows while steps agree with those before.


def _numbered(name: str, count: int = WIDTH) -> list[str]:
    return [f"{name} {number}" for number in range(count)]


def _padded(names: tuple[str, ...], multiple: int = WIDTH) -> list[str]:
    return [*names, *[""] * (-len(names) % multiple)]


class Inputs(NamedTuple):
    """The names of a network's features, from which the shapes of its weights follow."""

    event: tuple[str, ...]
    item: tuple[str, ...]
    present: tuple[str, ...]

    def labels(self) -> dict[str, list[str]]:
        """For each layer, the name of each of its inputs. Padding has none."""
        item = _numbered("share") + _padded(self.item)
        bucket = _numbered("bucket share") + _numbered("bucket")
        return {
            "heads": _padded(self.event, 8),  # `add_product` fills rows by eights.
            "from_item": item,
            "from_bucket": bucket + _numbered("evidence") + _padded(self.present),
            "readout": item + bucket + _numbered("hidden", BLOCKS * WIDTH),
        }

    def weights_type(self) -> np.dtype[Any]:
        sizes = {layer: len(labels) for layer, labels in self.labels().items()}
        readout = sizes["readout"]
        return np.dtype(
            floats(
                heads=(sizes["heads"], WIDTH),
                head_bias=(WIDTH,),
                from_item=(BLOCKS, sizes["from_item"], WIDTH),
                from_bucket=(BLOCKS, sizes["from_bucket"], WIDTH),
                readout=(readout // WIDTH, WIDTH),
                # From the readout's gradient to a user's step.
                preconditioner=(readout // WIDTH, readout, WIDTH),
            )
        )


INPUTS = Inputs(EVENT_FEATURES.names(), ITEM_SCALES.names(), PRESENT_FEATURES.names())
LABELS = INPUTS.labels()
EVENT_INPUTS, PRESENT_INPUTS = len(INPUTS.event), len(INPUTS.present)
ITEM_INPUTS = FEATURES + len(INPUTS.item)
ITEM_GROUPS, BUCKET_GROUPS = groups(ITEM_INPUTS), groups(PRESENT + PRESENT_INPUTS)

# The readout has a vector for each group of an item's inputs, for the first two of its bucket's,
# and for each hidden block.
OF_BUCKET, OF_HIDDEN = ITEM_GROUPS, ITEM_GROUPS + 2
READOUT = OF_HIDDEN + BLOCKS

WEIGHTS = INPUTS.weights_type()
_SCHEDULE = np.dtype(
    {"names": Schedule._fields, "formats": ["<f4"] * len(Schedule._fields), "itemsize": 4 * WIDTH}
)
NETWORK = np.dtype([*WEIGHTS.descr, ("schedule", _SCHEDULE)])


def by_name(values: Array, axis: int, old: list[Any], new: list[Any]) -> Array:
    """`values`, whose `axis` is labelled by `old`, in the order of `new`. What it lacks is zero."""
    places = {label: at for at, label in enumerate(old) if label != ""}
    padded = np.concatenate([values, np.zeros_like(values.take([0], axis))], axis)
    return padded.take([places.get(label, len(old)) for label in new], axis)


def matrices(preconditioners: Array) -> Array:
    """Each as a square matrix, from the gradient (rows) to the step (columns)."""
    count, _, size, _ = preconditioners.shape
    return preconditioners.swapaxes(1, 2).reshape(count, size, size)


def preconditioners(matrices: Array) -> Array:
    return matrices.reshape(len(matrices), -1, READOUT, WIDTH).swapaxes(1, 2)
