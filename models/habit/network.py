"""From a user's past to a score for each item.

Each past event votes for its item, and for its item's recency bucket at the time, in sixteen heads.
A head weighs a vote by how the event compares with the present. An item's shares of the votes and
its features go through one hidden layer, and a readout that each user adapts gives the score.
"""

import numpy as np

from nextpick.models.habit import signals
from nextpick.models.habit.features import tallies, transitions
from nextpick.models.habit.features.declare import groups
from nextpick.models.habit.features.item_features import (
    BIAS,
    BUCKETS,
    NEW,
    RANK,
    SINCE_EVENT,
    STORED,
    passage,
    recency_bucket,
)
from nextpick.models.habit.features.present_features import describe_present
from nextpick.models.habit.features.window import (
    BUCKET,
    LEVELS,
    MARGIN,
    ROW,
    WIDE_FIELDS,
    WINDOW,
    Window,
)
from nextpick.models.habit.heads import ENTRIES, describe, log_weights, tabulate
from nextpick.models.habit.simd import (
    WIDTH,
    Array,
    Record,
    Vector,
    absolute,
    add,
    add_product,
    eight_products,
    exp2,
    first,
    floats,
    floor,
    gather,
    load,
    log2,
    maximum,
    rough_exp2,
    rough_log2,
    splat,
    store,
    store_eight,
    total,
)
from nextpick.models.habit.state import User
from nextpick.models.habit.weights import (
    BLOCKS,
    BUCKET_GROUPS,
    BUCKET_SHARES,
    EVENT_INPUTS,
    EVIDENCE,
    FEATURES,
    ITEM_GROUPS,
    ITEM_INPUTS,
    ITEM_SCALES,
    OF_BUCKET,
    OF_HIDDEN,
    PRESENT,
    PRESENT_INPUTS,
    READOUT,
    SHARES,
    WHICH_BUCKET,
)
from nextpick.models.jit import inner
from nextpick.schemas import limits

ROWS = limits.ITEMS + 2 * WIDTH  # With room to write whole vectors after the last row.
SHARE_SCALE = 0.25
ABSENT = -1e9
MOST_PLACED = 256
PLACES = 5  # Of a listed score or probability, after the point.

# All that one pass computes.
WORK = np.dtype(
    [
        *floats(
            event_inputs=(groups(EVENT_INPUTS) * WIDTH, WIDTH),
            item_waits=(ROWS,),
            waits=(WINDOW + MARGIN,),
            tables=(2, ENTRIES, WIDTH),
            entries=(2, WIDTH),
            votes=(ROWS, WIDTH),
            bucket_votes=(BUCKETS, WIDTH),
            all_votes=(WIDTH,),
            keys=(groups(tallies.COUNT) * WIDTH,),
            totals=(ITEM_GROUPS * WIDTH,),
            item_inputs=(ROWS, ITEM_GROUPS * WIDTH),
            bucket_inputs=(BUCKETS, BUCKET_GROUPS * WIDTH),
            bucket_hidden=(BLOCKS, BUCKETS, WIDTH),
            hidden=(BLOCKS, ROWS, WIDTH),
            readout=(READOUT, WIDTH),
            readout_gradient=(READOUT, WIDTH),
            scores=(ROWS,),
            signal_bits=(signals.MOST_SIGNALS, 2, ROWS),
            final_scores=(ROWS,),  # With the caller's signals.
            probabilities=(ROWS,),
            errors=(ROWS,),
        ),
        ("buckets", "<u4", (ROWS,)),
        ("order", "<u4", (ROWS,)),
        *[(f"listed_{name}", "<f8", (ROWS,)) for name in ("scores", "probabilities")],
        ("listed_slots", "<u4", (ROWS,)),
        ("listed", "<i8"),
        ("placed", "<i8"),  # Events that have been placed so far, and the answers.
        ("places", "<i2", (MOST_PLACED,)),
        ("confidences", "<f4", (MOST_PLACED,)),
        ("stamp", "<i8", (2,)),  # With `present`, says which pass this is.
        ("present", "<u2", (WIDE_FIELDS,)),
    ],
    align=True,
)

_UNITS, _CENTRES = ITEM_SCALES.vectors("unit"), ITEM_SCALES.vectors("centre")
_PERIODS, _IS_SHARE = ITEM_SCALES.vectors("period"), ITEM_SCALES.vectors("is_share")
_FREQUENCIES = 1 / np.where(_PERIODS > 0, _PERIODS, np.inf)


@inner
def _recall(window: Window, table: Array, items: Array, work: Record) -> None:
    """Put what long memory holds for the present in its columns of the inputs, as counts."""
    inputs, column = work.item_inputs, FEATURES + STORED
    tallies.locate(window, 0, work.keys)
    for tally in range(tallies.COUNT):
        tallies.read(items, tally, work.keys[tally], inputs, column + 2 * tally)
    transitions.read(table, window, len(items), work.votes, inputs, column + 2 * tallies.COUNT)


@inner
def _describe_items(items: Array, pause: float, work: Record) -> None:
    """Add each item's features, `pause` seconds on, and bring all to the scale of the inputs."""
    inputs = work.item_inputs
    for start in range(0, ITEM_INPUTS - FEATURES, WIDTH):
        held, column = min(start, (STORED - 1) // WIDTH * WIDTH), FEATURES + start
        (fade, gain), totals = passage(held, pause), splat(0)
        period, frequency = load(_PERIODS, start), load(_FREQUENCIES, start)
        for row in range(len(items)):
            aged = first(STORED - start, load(items[row].features, held), 0) * fade + gain
            aged = absolute(aged - maximum(floor(aged * frequency + 0.5), 1) * period)
            values = first(STORED - start, aged, load(inputs, (row, column)))
            store(inputs, (row, column), values)
            totals = totals + values
        store(work.totals, start, totals)
        units = load(_UNITS, start) / (1 + totals * load(_IS_SHARE, start))
        for row in range(len(items)):
            scaled = rough_log2(load(inputs, (row, column)) * units + 1) * 0.25
            store(inputs, (row, column), scaled - load(_CENTRES, start))
    for row in range(len(items)):
        work.buckets[row] = recency_bucket(items[row].features[RANK])
        wait = inputs[row, FEATURES + SINCE_EVENT] + _CENTRES[SINCE_EVENT]
        work.item_waits[row] = wait * np.float32(4 * LEVELS)


@inner
def _vote(net: Record, window: Window, voters: int, rows: int, work: Record) -> None:
    for position in range(np.uintp(voters + 1)):
        work.waits[position] = work.item_waits[window.wide[ROW, position]]
    for row in range(rows):
        store(work.votes, row, 0)
    for bucket in range(BUCKETS):
        store(work.bucket_votes, bucket, 0)
    tabulate(net, work)
    for start in range(0, voters, WIDTH):
        describe(window, start, work)
        for lane in range(0, WIDTH, 8):
            weights = log_weights(net, lane, work)
            for nth in range(8):
                if start + lane + nth < voters:
                    voter, weight = np.uintp(start + lane + nth + 1), rough_exp2(weights[nth])
                    add(work.votes, window.wide[ROW, voter], weight)
                    add(work.bucket_votes, window.narrow[BUCKET, voter], weight)


@inner
def _share_out(rows: int, work: Record) -> None:
    votes, inputs = splat(1), work.bucket_inputs
    for bucket in range(BUCKETS):
        votes = votes + load(work.bucket_votes, bucket)
    store(work.all_votes, 0, votes)
    evidence = log2(votes) * SHARE_SCALE
    for bucket in range(BUCKETS):
        share = log2(load(work.bucket_votes, bucket) + 1) * SHARE_SCALE - evidence
        store(inputs, (bucket, BUCKET_SHARES), share + 0.5)
        inputs[bucket, WHICH_BUCKET + bucket] = 1
        store(inputs, (bucket, EVIDENCE), evidence - 1.5)
        for start in range(PRESENT, PRESENT + PRESENT_INPUTS, WIDTH):
            store(inputs, (bucket, start), load(inputs, (0, start)))
    for row in range(rows):
        share = log2(load(work.votes, row) + 1) * SHARE_SCALE - evidence
        store(work.item_inputs, (row, SHARES), share + 1)
    for start in range(0, ITEM_INPUTS, WIDTH):
        store(work.item_inputs, (NEW, start), 0)


@inner
def _list_columns(work: Record) -> int:
    """Put in `order` the items' inputs that are not zero throughout, as those for calls can be."""
    used = 0
    for column in range(ITEM_INPUTS):
        work.order[used], at = column, max(column - FEATURES, 0)
        used += (column < FEATURES) | (_CENTRES[at] != 0) | (work.totals[at] * _UNITS[at] != 0)
    return used


@inner
def _fill_hidden(net: Record, rows: int, work: Record) -> None:
    columns = work.order[: _list_columns(work)]
    for block in range(BLOCKS):
        shared, hidden = work.bucket_hidden[block], work.hidden[block]
        weights, common = net.from_bucket[block], splat(0)
        for at in range(EVIDENCE, PRESENT + PRESENT_INPUTS):  # The same in every bucket.
            common = common + load(weights, at) * work.bucket_inputs[0, at]
        for bucket in range(BUCKETS):
            store(shared, bucket, common + load(weights, WHICH_BUCKET + bucket))
        add_product(shared, work.bucket_inputs, (BUCKET_GROUPS * WIDTH, 1), weights, BUCKETS, WIDTH)
        weights, steps = net.from_item[block], (ITEM_GROUPS * WIDTH, 1)
        for row in range(0, rows, 8):
            sums = gather(shared, work.buckets, row)
            sums = eight_products(sums, work.item_inputs, row, steps, weights, columns)
            store_eight(hidden, row, sums)


@inner
def _read(work: Record, row: int, group: int) -> Vector:
    """What one group of the readout sees of an item."""
    if group < OF_BUCKET:
        return load(work.item_inputs, (row, group * WIDTH))
    if group < OF_HIDDEN:
        return load(work.bucket_inputs, (work.buckets[np.uintp(row)], (group - OF_BUCKET) * WIDTH))
    return maximum(load(work.hidden, (group - OF_HIDDEN, row)), 0)


@inner
def _score(net: Record, change: Array, items: Array, work: Record) -> None:
    """`change` is what the user adds to the readout."""
    _fill_hidden(net, len(items), work)
    for group in range(READOUT):
        store(work.readout, group, load(net.readout, group) + load(change, group))
    for row in range(len(items)):
        terms = splat(0)
        for group in range(READOUT):
            terms = terms + _read(work, row, group) * load(work.readout, group)
        free = row != NEW and work.buckets[row] == NEW
        work.scores[row] = ABSENT if free else total(terms) + items[row].features[BIAS]
    store(work.scores, len(items), ABSENT)


@inner
def forward(net: Record, user: User, moment: int, pause: float, work: Record) -> None:
    """Fill `work.scores`, in bits, for the present, `pause` seconds after the latest event."""
    header, window = user.headers[0], user.window
    items = user.items[: header.rows]
    _recall(window, user.transitions[: header.transitions], items, work)
    _describe_items(items, pause, work)
    describe_present(window, header.count, items, work.totals, work.bucket_inputs[0, PRESENT:])
    _vote(net, window, min(header.count, int(net.schedule.reach)), len(items), work)
    _share_out(len(items), work)
    _score(net, header.change[moment], items, work)


@inner
def add_signals(user: User, given: Array, on_trial: bool, work: Record) -> None:
    """Fill `work.final_scores`. A signal is learned `on_trial`, as if it were fully trusted."""
    rows = user.headers[0].rows
    for start in range(0, rows, WIDTH):
        store(work.final_scores, start, load(work.scores, start))
    for at in range(len(user.signals)):
        signal = user.signals[at]
        value = signals.value_of(signal, given)
        if value != signals.NO_VALUE:
            weight = 1.0 if on_trial else signals.trust(signal)
            bits = work.signal_bits[at]
            signals.weigh_signal(signal, value, rows, bits, weight, work.final_scores)


@inner
def softmax(scores: Array, rows: int, work: Record) -> None:
    peaks, mass = splat(ABSENT), splat(0)
    for start in range(0, rows, WIDTH):
        peaks = maximum(peaks, load(scores, start))
    store(work.probabilities, 0, peaks)
    peak = work.probabilities[0]
    for lane in range(WIDTH):
        peak = max(peak, work.probabilities[lane])
    for start in range(0, rows, WIDTH):
        odds = exp2(load(scores, start) - peak)
        store(work.probabilities, start, odds)
        mass = mass + odds
    scale = 1 / total(mass)
    for start in range(0, rows, WIDTH):
        store(work.probabilities, start, load(work.probabilities, start) * scale)


@inner
def outcome(chosen: int, rows: int, work: Record) -> int:
    return chosen if chosen < rows and work.buckets[chosen] != NEW else NEW


@inner
def find_errors(scores: Array, chosen: int, rows: int, work: Record) -> None:
    """The gradient of the log probability of row `chosen` by the scores."""
    softmax(scores, rows, work)
    for start in range(0, rows, WIDTH):
        store(work.errors, start, 0 - load(work.probabilities, start))
    work.errors[outcome(chosen, rows, work)] += 1


@inner
def find_readout_gradient(rows: int, work: Record) -> None:
    for group in range(READOUT):
        store(work.readout_gradient, group, 0)
    for row in range(rows):
        for group in range(READOUT):
            add(work.readout_gradient, group, _read(work, row, group) * work.errors[row])
