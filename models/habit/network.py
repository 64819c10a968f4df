"""From a user's past to a probability for each item.

Each past event votes for its item, and for its item's standing at the time, in sixteen heads. A
head weighs a vote by how the event compares with the present. An item's shares of the votes and
its traits go through one hidden layer, and a readout that each user adapts gives the score.
"""

from typing import Any

import numpy as np

from models.habit.cues import CUES, compare, describe_present
from models.habit.jit import inner
from models.habit.lanes import WIDTH, add, add_product, exp2, load, log2, most, spread, store, total
from models.habit.past import ROW, STANDING, WINDOW, Array, pause
from models.habit.traits import LIKING, NEW, STANDINGS, describe, passage, standing
from schemas import limits

Record = Any

BLOCKS = 2  # Of sixteen hidden units.
ROWS = limits.ITEMS + WIDTH
SHARE_SCALE = 0.25
ABSENT = -1e9

# The inputs, in groups of sixteen: those of an item, and those of all items of one standing.
SHARES, TRAITS = range(2)
STANDING_SHARES, WHICH_STANDING, EVIDENCE, PRESENT = range(4)
ITEM_INPUTS, STANDING_INPUTS = 2 * WIDTH, 4 * WIDTH

# The readout has a row for the first two groups of each kind, then one for each hidden block.
OF_ITEM, OF_STANDING, OF_HIDDEN = 0, 2, 4
READOUT = OF_HIDDEN + BLOCKS


def floats(**shapes: tuple[int, ...]) -> list[tuple[str, str, tuple[int, ...]]]:
    return [(name, "<f4", shape) for name, shape in shapes.items()]


def aligned(kind: np.dtype[Any], count: int = 1) -> Array:
    """Zeroed records that start on a cache line, which lanes are read fastest from."""
    raw = np.zeros(count * kind.itemsize + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][: count * kind.itemsize].view(kind)


NETWORK = np.dtype(
    floats(
        heads=(CUES, WIDTH),
        from_item=(BLOCKS, ITEM_INPUTS, WIDTH),
        from_standing=(BLOCKS, STANDING_INPUTS, WIDTH),
        readout=(READOUT, WIDTH),
    )
)

# All that one pass computes.
WORK = np.dtype(
    floats(
        cues=(CUES, WIDTH),
        weights=(WINDOW, WIDTH),
        votes=(ROWS, WIDTH),
        standing_votes=(STANDINGS, WIDTH),
        all_votes=(WIDTH,),
        item_inputs=(ROWS, 2, WIDTH),
        standing_inputs=(STANDINGS, 4, WIDTH),
        standing_hidden=(BLOCKS, STANDINGS, WIDTH),
        hidden=(BLOCKS, ROWS, WIDTH),
        readout=(READOUT, WIDTH),
        readout_slope=(READOUT, WIDTH),
        scores=(ROWS,),
        chances=(ROWS,),
        errors=(ROWS,),
    )
    + [("standings", "<u4", (ROWS,)), ("order", "<u4", (ROWS,)), ("memo", "<i8", (16,))]
)


@inner
def vote(net: Record, past: Array, count: int, rows: int, work: Record) -> None:
    for row in range(rows):
        store(work.votes, row, 0)
    for band in range(STANDINGS):
        store(work.standing_votes, band, 0)
    for start in range(0, count, WIDTH):
        compare(past, start + 1, work.cues)
        weights = work.weights[start:]
        for lane in range(WIDTH):
            store(weights, lane, 0)
        add_product(weights, work.cues, (1, WIDTH), net.heads, WIDTH, CUES)
    for event in range(count):
        weight = exp2(load(work.weights, event))
        store(work.weights, event, weight)
        add(work.votes, past[ROW, event + 1], weight)
        add(work.standing_votes, past[STANDING, event + 1], weight)


@inner
def gather_inputs(past: Array, count: int, traits: Array, work: Record) -> None:
    votes = spread(1)
    for band in range(STANDINGS):
        votes = votes + load(work.standing_votes, band)
    store(work.all_votes, 0, votes)
    evidence = log2(votes) * SHARE_SCALE
    describe_present(past, count, work.standing_inputs[0, PRESENT])
    for band in range(STANDINGS):
        inputs = work.standing_inputs[band]
        share = log2(load(work.standing_votes, band) + 1) * SHARE_SCALE - evidence
        store(inputs, STANDING_SHARES, share + 0.5)
        store(inputs, WHICH_STANDING, 0)
        inputs[WHICH_STANDING, band] = 1
        store(inputs, EVIDENCE, evidence - 1.5)
        store(inputs, PRESENT, load(work.standing_inputs, (0, PRESENT)))
    fade, elapsed = passage(pause(past))
    for row in range(len(traits)):
        share = log2(load(work.votes, row) + 1) * SHARE_SCALE - evidence
        store(work.item_inputs, (row, SHARES), share + 1)
        store(work.item_inputs, (row, TRAITS), describe(traits, row, fade, elapsed))
        work.standings[row] = standing(traits, row)
    store(work.item_inputs, (NEW, SHARES), 0)
    store(work.item_inputs, (NEW, TRAITS), 0)


@inner
def _fill_hidden(net: Record, rows: int, work: Record) -> None:
    for block in range(BLOCKS):
        shared, hidden = work.standing_hidden[block], work.hidden[block]
        for band in range(STANDINGS):
            store(shared, band, 0)
        weights, steps = net.from_standing[block], (STANDING_INPUTS, 1)
        add_product(shared, work.standing_inputs, steps, weights, STANDINGS, STANDING_INPUTS)
        for row in range((rows + 7) // 8 * 8):
            store(hidden, row, load(shared, work.standings[row]))
        weights, steps = net.from_item[block], (ITEM_INPUTS, 1)
        add_product(hidden, work.item_inputs, steps, weights, rows, ITEM_INPUTS)


@inner
def score(net: Record, own: Array, traits: Array, work: Record) -> None:
    """Scores in bits, from the inputs. `own` is the user's change to the readout."""
    _fill_hidden(net, len(traits), work)
    readout = work.readout
    for group in range(READOUT):
        store(readout, group, load(net.readout, group) + load(own, group))
    for row in range(len(traits)):
        band, terms = work.standings[row], spread(0)
        for group in range(2):
            terms = terms + load(work.item_inputs, (row, group)) * load(readout, OF_ITEM + group)
            shared = load(work.standing_inputs, (band, group))
            terms = terms + shared * load(readout, OF_STANDING + group)
        for block in range(BLOCKS):
            active = most(load(work.hidden, (block, row)), 0)
            terms = terms + active * load(readout, OF_HIDDEN + block)
        free = row != NEW and band == NEW
        work.scores[row] = ABSENT if free else total(terms) + traits[row, LIKING]


@inner
def _normalise(rows: int, work: Record) -> None:
    store(work.scores, rows, ABSENT)
    peaks, mass = spread(ABSENT), spread(0)
    for start in range(0, rows, WIDTH):
        peaks = most(peaks, load(work.scores, start))
    store(work.chances, 0, peaks)
    peak = work.chances[0]
    for lane in range(WIDTH):
        peak = max(peak, work.chances[lane])
    for start in range(0, rows, WIDTH):
        odds = exp2(load(work.scores, start) - peak)
        store(work.chances, start, odds)
        mass = mass + odds
    scale = 1 / total(mass)
    for start in range(0, rows, WIDTH):
        store(work.chances, start, load(work.chances, start) * scale)


@inner
def forward(net: Record, own: Array, past: Array, count: int, traits: Array, work: Record) -> None:
    """Fill `work`, for the present that `past` holds."""
    vote(net, past, count, len(traits), work)
    gather_inputs(past, count, traits, work)
    score(net, own, traits, work)
    _normalise(len(traits), work)


@inner
def find_errors(chosen: int, rows: int, work: Record) -> None:
    """The slopes of the log probability of row `chosen`, by score and by readout weight."""
    outcome = NEW if work.standings[chosen] == NEW else chosen
    slope = work.readout_slope
    for group in range(READOUT):
        store(slope, group, 0)
    for row in range(rows):
        error = work.errors[row] = np.float32(row == outcome) - work.chances[row]
        band = work.standings[row]
        for group in range(2):
            add(slope, OF_ITEM + group, load(work.item_inputs, (row, group)) * error)
            add(slope, OF_STANDING + group, load(work.standing_inputs, (band, group)) * error)
        for block in range(BLOCKS):
            add(slope, OF_HIDDEN + block, most(load(work.hidden, (block, row)), 0) * error)
