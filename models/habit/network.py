"""From a user's past to a probability for each item.

Each past event votes for its item, and for its item's standing at the time, in sixteen heads. A
head weighs a vote by how the event compares with the present. An item's shares of the votes and
its traits go through one hidden layer, and a readout that each user adapts gives the score.
"""

import numpy as np

from nextpick.models.habit.features.event_features import CUES, compare, describe_present
from nextpick.models.habit.features.item_features import (
    LIKING,
    NEW,
    STANDINGS,
    describe,
    passage,
    standing,
    wait,
)
from nextpick.models.habit.features.past import FIELDS, MARGIN, ROW, STANDING, WINDOW
from nextpick.models.habit.simd import (
    WIDTH,
    Array,
    Lanes,
    Record,
    add,
    add_product,
    exp2,
    floats,
    load,
    log2,
    most,
    rough_exp2,
    spread,
    store,
    total,
)
from nextpick.models.jit import inner
from nextpick.schemas import limits

BLOCKS = 2  # Of sixteen hidden units.
ROWS = limits.ITEMS + 2 * WIDTH  # With room to write whole lanes after the last row.
CUE_ROWS = -(-CUES // 8) * 8  # `add_product` fills rows by eights.
SHARE_SCALE = 0.25
ABSENT = -1e9

# The inputs, in groups of sixteen: those of an item, and those of all items of one standing.
SHARES, TRAITS = range(2)
STANDING_SHARES, WHICH_STANDING, EVIDENCE, PRESENT = range(4)
ITEM_INPUTS, STANDING_INPUTS = 2 * WIDTH, 4 * WIDTH

# The readout has a row for the first two groups of each kind, then one for each hidden block.
OF_ITEM, OF_STANDING, OF_HIDDEN = 0, 2, 4
READOUT = OF_HIDDEN + BLOCKS


NETWORK = np.dtype(
    floats(
        heads=(CUE_ROWS, WIDTH),
        head_bias=(WIDTH,),
        from_item=(BLOCKS, ITEM_INPUTS, WIDTH),
        from_standing=(BLOCKS, STANDING_INPUTS, WIDTH),
        readout=(READOUT, WIDTH),
        steering=(READOUT, READOUT * WIDTH, WIDTH),  # From the readout's slope to a user's step.
    )
)

# All that one pass computes.
WORK = np.dtype(
    [
        *floats(
            cues=(CUE_ROWS, WIDTH),
            item_waits=(ROWS,),
            waits=(WINDOW + MARGIN,),
            doublings=(WIDTH, WIDTH),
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
        ),
        ("standings", "<u4", (ROWS,)),
        ("order", "<u4", (ROWS,)),
        ("stamp", "<i8", (2,)),  # With `present`, says which pass this is.
        ("present", "<u2", (FIELDS,)),
    ],
    align=True,
)


@inner
def _describe_items(past: Array, count: int, traits: Array, pause: float, work: Record) -> None:
    fade, elapsed = passage(pause)
    for row in range(len(traits)):
        store(work.item_inputs, (row, TRAITS), describe(traits, row, fade, elapsed))
        work.standings[row] = standing(traits, row)
        work.item_waits[row] = wait(work.item_inputs[row, TRAITS])
    for cell in range(np.uintp(count + 1)):
        work.waits[cell] = work.item_waits[past[ROW, cell]]


@inner
def weigh(net: Record, past: Array, start: int, work: Record) -> None:
    """The cues of sixteen events after cell `start`, and the log weights of their votes."""
    compare(past, start + 1, work.waits, work.cues)
    for lane in range(WIDTH):
        store(work.doublings, lane, load(net.head_bias, 0))
    add_product(work.doublings, work.cues, (1, WIDTH), net.heads, WIDTH, CUES)


@inner
def _vote(net: Record, past: Array, count: int, rows: int, work: Record) -> None:
    for row in range(rows):
        store(work.votes, row, 0)
    for band in range(STANDINGS):
        store(work.standing_votes, band, 0)
    for start in range(0, count, WIDTH):
        weigh(net, past, start, work)
        for lane in range(min(WIDTH, count - start)):
            cell, weight = np.uintp(start + lane + 1), rough_exp2(load(work.doublings, lane))
            add(work.votes, past[ROW, cell], weight)
            add(work.standing_votes, past[STANDING, cell], weight)


@inner
def _share_out(past: Array, count: int, rows: int, work: Record) -> None:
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
    for row in range(rows):
        share = log2(load(work.votes, row) + 1) * SHARE_SCALE - evidence
        store(work.item_inputs, (row, SHARES), share + 1)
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
def _read(work: Record, row: int, group: int) -> Lanes:
    """What one group of the readout sees of an item."""
    if group < OF_STANDING:
        return load(work.item_inputs, (row, group - OF_ITEM))
    if group < OF_HIDDEN:
        return load(work.standing_inputs, (work.standings[row], group - OF_STANDING))
    return most(load(work.hidden, (group - OF_HIDDEN, row)), 0)


@inner
def _score(net: Record, change: Array, traits: Array, work: Record) -> None:
    """Scores in bits, from the inputs. `change` is what the user adds to the readout."""
    _fill_hidden(net, len(traits), work)
    for group in range(READOUT):
        store(work.readout, group, load(net.readout, group) + load(change, group))
    for row in range(len(traits)):
        terms = spread(0)
        for group in range(READOUT):
            terms = terms + _read(work, row, group) * load(work.readout, group)
        free = row != NEW and work.standings[row] == NEW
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
def forward(
    net: Record, change: Array, past: Array, count: int, traits: Array, pause: float, work: Record
) -> None:
    """Fill `work` for the present of `past`, `pause` seconds after the latest event."""
    _describe_items(past, count, traits, pause, work)
    _vote(net, past, count, len(traits), work)
    _share_out(past, count, len(traits), work)
    _score(net, change, traits, work)
    _normalise(len(traits), work)


@inner
def find_errors(chosen: int, traits: Array, work: Record) -> None:
    """The slopes of the log probability of row `chosen`, by score and by readout weight."""
    outcome = chosen if chosen < len(traits) and work.standings[chosen] != NEW else NEW
    for group in range(READOUT):
        store(work.readout_slope, group, 0)
    for row in range(len(traits)):
        error = work.errors[row] = np.float32(row == outcome) - work.chances[row]
        for group in range(READOUT):
            add(work.readout_slope, group, _read(work, row, group) * error)
