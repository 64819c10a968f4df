"""The gradient of one selection's log probability, by every weight of the network."""

import math

import numpy as np

from nextpick.models.habit.features.item_features import BUCKETS, NEW
from nextpick.models.habit.features.window import BUCKET, ROW, Window
from nextpick.models.habit.heads import describe, log_weights
from nextpick.models.habit.network import ROWS, SHARE_SCALE
from nextpick.models.habit.simd import (
    WIDTH,
    Array,
    Record,
    add,
    add_product,
    floats,
    floor,
    load,
    rough_exp2,
    splat,
    store,
    store_eight,
)
from nextpick.models.habit.weights import (
    BLOCKS,
    BUCKET_GROUPS,
    BUCKET_SHARES,
    EVENT_INPUTS,
    EVIDENCE,
    ITEM_GROUPS,
    ITEM_INPUTS,
    OF_BUCKET,
    OF_HIDDEN,
    PRESENT,
    PRESENT_INPUTS,
    READOUT,
    SHARES,
)
from nextpick.models.jit import inner

# Gradients by the values of `network.WORK` that have the same names.
BACK = np.dtype(
    floats(
        hidden=(BLOCKS, ROWS, WIDTH),
        bucket_hidden=(BLOCKS, BUCKETS, WIDTH),
        votes=(ROWS, WIDTH),
        bucket_votes=(BUCKETS, WIDTH),
        evidence=(BUCKETS, WIDTH),
        log_weights=(WIDTH, WIDTH),
        transposed=(WIDTH, WIDTH),
    )
)


@inner
def _pass_back(
    out: Array, hidden: Array, weights: Array, start: int, rows: int, back: Record
) -> None:
    """Add the gradients by one group of a layer's inputs, from the gradients by its outputs."""
    for block in range(BLOCKS):
        for unit in range(WIDTH):
            for lane in range(WIDTH):
                back.transposed[unit, lane] = weights[block, start + lane, unit]
        add_product(out, hidden[block], (WIDTH, 1), back.transposed, rows, WIDTH)


@inner
def _through_hidden(rows: int, work: Record, back: Record, gradient: Record) -> None:
    for block in range(BLOCKS):
        hidden, shared = back.hidden[block], back.bucket_hidden[block]
        for bucket in range(BUCKETS):
            store(shared, bucket, 0)
        for row in range(rows):
            active = load(work.hidden, (block, row)) > 0
            store(hidden, row, active * load(work.readout, OF_HIDDEN + block) * work.errors[row])
            add(shared, work.buckets[row], load(hidden, row))
        out, steps = gradient.from_item[block], (1, ITEM_GROUPS * WIDTH)
        add_product(out, work.item_inputs, steps, hidden, ITEM_INPUTS, rows)
        out, steps = gradient.from_bucket[block], (1, BUCKET_GROUPS * WIDTH)
        add_product(out, work.bucket_inputs, steps, shared, PRESENT + PRESENT_INPUTS, BUCKETS)


@inner
def _through_shares(net: Record, rows: int, work: Record, back: Record) -> None:
    for bucket in range(BUCKETS):
        store(back.bucket_votes, bucket, 0)
        store(back.evidence, bucket, 0)
    for row in range(rows):
        error = work.errors[row]
        store(back.votes, row, load(work.readout, SHARES // WIDTH) * error)
        direct = load(work.readout, OF_BUCKET) * error
        add(back.bucket_votes, work.buckets[row], direct)
    _pass_back(back.votes, back.hidden, net.from_item, SHARES, rows, back)
    store(back.votes, NEW, 0)
    shared, weights = back.bucket_hidden, net.from_bucket
    _pass_back(back.bucket_votes, shared, weights, BUCKET_SHARES, BUCKETS, back)
    _pass_back(back.evidence, shared, weights, EVIDENCE, BUCKETS, back)

    # So far these are by shares. `_through_votes` adds the factor for logarithms in base 2.
    evidence = splat(0)
    for row in range(rows):
        share = load(back.votes, row)
        evidence = evidence - share
        store(back.votes, row, share * SHARE_SCALE / (load(work.votes, row) + 1))
    for bucket in range(BUCKETS):
        evidence = evidence + load(back.evidence, bucket) - load(back.bucket_votes, bucket)
    for bucket in range(BUCKETS):
        own = load(back.bucket_votes, bucket) / (load(work.bucket_votes, bucket) + 1)
        store(back.bucket_votes, bucket, (own + evidence / load(work.all_votes, 0)) * SHARE_SCALE)


@inner
def _through_votes(
    net: Record, window: Window, voters: int, work: Record, back: Record, gradient: Record
) -> None:
    for start in range(0, voters, WIDTH):
        describe(window, start, work)
        for lane in range(0, WIDTH, 8):
            store_eight(back.log_weights, lane, log_weights(net, lane, work))
        events = min(WIDTH, voters - start)
        for lane in range(events):
            row, bucket = (
                window.wide[ROW, start + lane + 1],
                window.narrow[BUCKET, start + lane + 1],
            )
            votes = load(back.votes, row) + load(back.bucket_votes, bucket)
            growth = rough_exp2(floor(load(back.log_weights, lane)))  # The slope of `rough_exp2`.
            store(back.log_weights, lane, votes * growth * (1 / math.log(2)))
            add(gradient.head_bias, 0, load(back.log_weights, lane))
        add_product(
            gradient.heads, work.event_inputs, (WIDTH, 1), back.log_weights, EVENT_INPUTS, events
        )


@inner
def add_gradient(
    net: Record,
    window: Window,
    voters: int,
    rows: int,
    work: Record,
    back: Record,
    gradient: Record,
) -> None:
    """Add to `gradient`, after `network.forward` and `network.find_readout_gradient`."""
    for group in range(READOUT):
        add(gradient.readout, group, load(work.readout_gradient, group))
    _through_hidden(rows, work, back, gradient)
    _through_shares(net, rows, work, back)
    _through_votes(net, window, voters, work, back, gradient)
