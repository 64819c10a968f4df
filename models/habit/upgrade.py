"""Opening a state that was saved in format 1, with other features, or under another prior."""

import numpy as np
from msgspec import msgpack

from nextpick.models.habit import format1, steps
from nextpick.models.habit.features.item_features import ITEM_FEATURES, RANK
from nextpick.models.habit.features.tallies import PREVIOUS_ITEM, STARTS, TALLIES, Tally
from nextpick.models.habit.features.window import Window
from nextpick.models.habit.signals import SIGNAL
from nextpick.models.habit.simd import WIDTH, Array
from nextpick.models.habit.state import (
    FORMAT,
    User,
    blank,
    code,
    header_type,
    item_type,
    room_for,
    view,
)
from nextpick.models.habit.weights import LABELS, OF_HIDDEN, Inputs, by_name
from nextpick.schemas.errors import NextpickError

_NAMES = {code(each.name): each.name for each in (*ITEM_FEATURES, *TALLIES)}


def upgraded(stored: bytes, prior: int, works: Array) -> bytearray:
    """All that was learned is kept, by name. New features start at zero."""
    if stored[0] > FORMAT:
        raise NextpickError("habit's stored state is from a later release: upgrade nextpick")
    old, features, tallies = _open(stored) if stored[0] == FORMAT else _open_format1(stored)
    count = int(old.header["count"])
    state = blank(prior, room_for(count), len(old.signals), len(old.items))
    new = view(state)
    for name in ("clock", "count", "rows", "seen"):
        new.header[name] = old.header[name]
    for target, source in zip(new.window, old.window, strict=True):
        target[:, : count + 1] = source[:, : count + 1]
    new.signals[:] = old.signals
    new.items["features"] = by_name(old.items["features"], 1, features, [*ITEM_FEATURES.names()])

    change = old.header["change"].reshape(2, -1)
    change = by_name(change, 1, _readout_labels(features, tallies), LABELS["readout"])
    new.header["change"] = change.reshape(2, -1, WIDTH)
    if old.header["prior"] != prior:
        # Inputs mean the same under every prior, but hidden units do not.
        new.header["change"][:, OF_HIDDEN:] = new.header["seen"] = 0

    _carry_tallies(old, tallies, state, works)
    return state


def _carry_tallies(old: User, tallies: list[Tally], state: bytearray, works: Array) -> None:
    """A tally that the old state lacks starts from the events in the window."""
    items, shapes = view(state).items, [(tally.name, tally.bins) for tally in tallies]
    previous = TALLIES[PREVIOUS_ITEM]
    ranks = items["features"][:, RANK].clip(1) - 1
    kept = (previous.name, previous.bins) in shapes
    items["alias"] = old.items["alias"] if kept else ranks % previous.bins
    steps.retally(works, state)
    for at, (name, _, bins) in enumerate(TALLIES):
        if (name, bins) in shapes:
            was = shapes.index((name, bins))
            start = sum(tally.bins for tally in tallies[:was])
            counters = old.items["counters"][:, start : start + bins]
            items["counters"][:, STARTS[at] : STARTS[at] + bins] = counters
            items["totals"][:, at] = old.items["totals"][:, was]


def _readout_labels(features: list[str], tallies: list[Tally]) -> list[str]:
    names = features + [feature.name for tally in tallies for feature in tally.features()]
    return Inputs((), tuple(names), ()).labels()["readout"]


def _open(stored: bytes) -> tuple[User, list[str], list[Tally]]:
    end = 2 + stored[1]
    codes, bins = msgpack.decode(stored[2:end], type=tuple[list[int], dict[int, int]])
    features = [_NAMES.get(each, str(each)) for each in codes]
    tallies = [Tally(_NAMES.get(each, str(each)), "", size) for each, size in bins.items()]
    header = header_type(len(_readout_labels(features, tallies)) // WIDTH)
    item = item_type(len(features), list(bins.values()))
    return view(stored, end + -end % 8, header, item), features, tallies


def _open_format1(stored: bytes) -> tuple[User, list[str], list[Tally]]:
    headers = np.frombuffer(stored, format1.HEADER, 1, 1)
    at = 1 + headers.nbytes
    items = np.frombuffer(stored, [("features", "<f4", WIDTH)], headers["rows"][0], at)
    events = np.frombuffer(stored, "<u2", offset=at + items.nbytes).reshape(format1.FIELDS, -1)
    events = np.pad(events, ((0, 0), (1, 0)))
    window = Window(events[format1.WIDE_FIELDS], events[format1.NARROW_FIELDS])
    return User(headers, window, np.empty(0, SIGNAL), items), [*format1.INPUTS.item], []
