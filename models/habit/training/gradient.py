"""The slope of one selection's log probability, by every weight of the network."""

import math

import numpy as np

from nextpick.models.habit.features.event_features import CUES
from nextpick.models.habit.features.item_features import NEW, STANDINGS
from nextpick.models.habit.features.past import ROW, STANDING
from nextpick.models.habit.network import (
    BLOCKS,
    EVIDENCE,
    ITEM_INPUTS,
    OF_HIDDEN,
    OF_ITEM,
    OF_STANDING,
    READOUT,
    ROWS,
    SHARE_SCALE,
    SHARES,
    STANDING_INPUTS,
    STANDING_SHARES,
    weigh,
)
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
    spread,
    store,
)
from nextpick.models.jit import inner

# Slopes by the values of `network.WORK` that have the same names.
BACK = np.dtype(
    floats(
        hidden=(BLOCKS, ROWS, WIDTH),
        standing_hidden=(BLOCKS, STANDINGS, WIDTH),
        votes=(ROWS, WIDTH),
        standing_votes=(STANDINGS, WIDTH),
        evidence=(STANDINGS, WIDTH),
        doublings=(WIDTH, WIDTH),
        transposed=(WIDTH, WIDTH),
    )
)


@inner
def _pass_back(
    out: Array, hidden: Array, weights: Array, group: int, rows: int, back: Record
) -> None:
    """Add the slopes by one group of a layer's inputs, from the slopes by its outputs."""
    for block in range(BLOCKS):
        for unit in range(WIDTH):
            for lane in range(WIDTH):
                back.transposed[unit, lane] = weights[block, group * WIDTH + lane, unit]
        add_product(out, hidden[block], (WIDTH, 1), back.transposed, rows, WIDTH)


@inner
def _through_hidden(rows: int, work: Record, back: Record, slope: Record) -> None:
    for block in range(BLOCKS):
        hidden, shared = back.hidden[block], back.standing_hidden[block]
        for band in range(STANDINGS):
            store(shared, band, 0)
        for row in range(rows):
            active = load(work.hidden, (block, row)) > 0
            store(hidden, row, active * load(work.readout, OF_HIDDEN + block) * work.errors[row])
            add(shared, work.standings[row], load(hidden, row))
        out, steps = slope.from_item[block], (1, ITEM_INPUTS)
        add_product(out, work.item_inputs, steps, hidden, ITEM_INPUTS, rows)
        out, steps = slope.from_standing[block], (1, STANDING_INPUTS)
        add_product(out, work.standing_inputs, steps, shared, STANDING_INPUTS, STANDINGS)


@inner
def _through_shares(net: Record, rows: int, work: Record, back: Record) -> None:
    for band in range(STANDINGS):
        store(back.standing_votes, band, 0)
        store(back.evidence, band, 0)
    for row in range(rows):
        error = work.errors[row]
        store(back.votes, row, load(work.readout, OF_ITEM + SHARES) * error)
        direct = load(work.readout, OF_STANDING + STANDING_SHARES) * error
        add(back.standing_votes, work.standings[row], direct)
    _pass_back(back.votes, back.hidden, net.from_item, SHARES, rows, back)
    store(back.votes, NEW, 0)
    shared, weights = back.standing_hidden, net.from_standing
    _pass_back(back.standing_votes, shared, weights, STANDING_SHARES, STANDINGS, back)
    _pass_back(back.evidence, shared, weights, EVIDENCE, STANDINGS, back)

    # So far these are slopes by shares. `_through_votes` adds the factor for logarithms in base 2.
    evidence = spread(0)
    for row in range(rows):
        share = load(back.votes, row)
        evidence = evidence - share
        store(back.votes, row, share * SHARE_SCALE / (load(work.votes, row) + 1))
    for band in range(STANDINGS):
        evidence = evidence + load(back.evidence, band) - load(back.standing_votes, band)
    for band in range(STANDINGS):
        own = load(back.standing_votes, band) / (load(work.standing_votes, band) + 1)
        store(back.standing_votes, band, (own + evidence / load(work.all_votes, 0)) * SHARE_SCALE)


@inner
def _through_votes(
    net: Record, past: Array, count: int, work: Record, back: Record, slope: Record
) -> None:
    for start in range(0, count, WIDTH):
        weigh(net, past, start, work)
        events = min(WIDTH, count - start)
        for lane in range(events):
            row, band = past[ROW, start + lane + 1], past[STANDING, start + lane + 1]
            votes = load(back.votes, row) + load(back.standing_votes, band)
            growth = rough_exp2(floor(load(work.doublings, lane)))  # The slope of `rough_exp2`.
            store(back.doublings, lane, votes * growth * (1 / math.log(2)))
            add(slope.head_bias, 0, load(back.doublings, lane))
        add_product(slope.heads, work.cues, (WIDTH, 1), back.doublings, CUES, events)


@inner
def add_slopes(
    net: Record, past: Array, count: int, rows: int, work: Record, back: Record, slope: Record
) -> None:
    """Add to `slope`, after `network.forward` and `network.find_errors`."""
    for group in range(READOUT):
        add(slope.readout, group, load(work.readout_slope, group))
    _through_hidden(rows, work, back, slope)
    _through_shares(net, rows, work, back)
    _through_votes(net, past, count, work, back, slope)
