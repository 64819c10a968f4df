"""Opening a state that was saved in format 1, with other features, or under another prior."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec import msgpack

from nextpick.models.habit import format1, steps
from nextpick.models.habit.features.item_features import ITEM_FEATURES
from nextpick.models.habit.features.tallies import STARTS, TALLIES
from nextpick.models.habit.features.transitions import TRANSITION
from nextpick.models.habit.features.window import Window
from nextpick.models.habit.signals import SIGNAL
from nextpick.models.habit.simd import WIDTH, Array
from nextpick.models.habit.state import (
    FORMAT,
    Room,
    User,
    blank,
    code,
    header_type,
    item_type,
    view,
)
from nextpick.models.habit.weights import INPUTS, LABELS, OF_HIDDEN, Inputs, by_name
from nextpick.schemas.errors import NextpickError

_NAMES = {code(name): name for name in (*INPUTS.item, *(tally.name for tally in TALLIES))}


class _Layout(NamedTuple):
    inputs: tuple[str, ...]  # Of an item. The first are the stored features.
    bins: dict[str, int]  # Of each tally.

    def readout_labels(self) -> list[str]:
        return Inputs((), self.inputs, ()).labels()["readout"]


def upgraded(stored: bytes, prior: int, works: Array) -> bytearray:
    """All that was learned is kept, by name. New features start at zero."""
    if stored[0] > FORMAT:
        raise NextpickError("habit's stored state is from a later release: upgrade nextpick")
    old, layout = _open(stored) if stored[0] == FORMAT else _open_format1(stored)
    count = int(old.header["count"])
    room = Room.enough(count, len(old.items))
    transitions = max(room.transitions, len(old.transitions))
    state = blank(prior, room._replace(transitions=transitions, signals=len(old.signals)))
    new = view(state)
    for name in ("clock", "count", "rows", "seen"):
        new.header[name] = old.header[name]
    for target, source in zip(new.window, old.window, strict=True):
        target[:, : count + 1] = source[:, : count + 1]
    new.signals[:] = old.signals
    features = old.items["features"]
    names = list(layout.inputs[: features.shape[1]])
    new.items["features"] = by_name(features, 1, names, list(ITEM_FEATURES.names()))

    change = old.header["change"].reshape(2, -1)
    change = by_name(change, 1, layout.readout_labels(), LABELS["readout"])
    new.header["change"] = change.reshape(2, -1, WIDTH)
    if old.header["prior"] != prior:
        # Inputs mean the same under every prior, but hidden units do not.
        new.header["change"][:, OF_HIDDEN:] = new.header["seen"] = 0
    elif stored[0] == FORMAT:
        new.header["gains"] = old.header["gains"]

    steps.recount(works, state)
    if stored[0] == FORMAT:
        _carry_long_memory(old, layout, new)
    return state


def _carry_long_memory(old: User, layout: _Layout, new: User) -> None:
    """Over what was recounted from the window, which stays for a tally that is new."""
    new.header["transitions"], new.transitions[:] = old.header["transitions"], 0
    new.transitions[: len(old.transitions)] = old.transitions
    starts = [0, *accumulate(layout.bins.values())]
    for at, (name, _, bins) in enumerate(TALLIES):
        if layout.bins.get(name) == bins:
            was = list(layout.bins).index(name)
            counters = old.items["counters"][:, starts[was] : starts[was + 1]]
            new.items["counters"][:, STARTS[at] : STARTS[at] + bins] = counters
            new.items["totals"][:, at] = old.items["totals"][:, was]


def _open(stored: bytes) -> tuple[User, _Layout]:
    end = 2 + stored[1]
    codes, features, bins = msgpack.decode(stored[2:end], type=tuple[bytes, int, dict[int, int]])
    inputs = tuple(_NAMES.get(each, str(each)) for each in np.frombuffer(codes, "<u2").tolist())
    layout = _Layout(inputs, {_NAMES.get(each, str(each)): size for each, size in bins.items()})
    header = header_type(len(layout.readout_labels()) // WIDTH)
    return view(stored, end + -end % 8, header, item_type(features, [*bins.values()])), layout


def _open_format1(stored: bytes) -> tuple[User, _Layout]:
    headers = np.frombuffer(stored, format1.HEADER, 1, 1)
    at = 1 + headers.nbytes
    items = np.frombuffer(stored, [("features", "<f4", WIDTH)], headers["rows"][0], at)
    events = np.frombuffer(stored, "<u2", offset=at + items.nbytes).reshape(format1.FIELDS, -1)
    events = np.pad(events, ((0, 0), (1, 0)))
    window = Window(events[format1.WIDE_FIELDS], events[format1.NARROW_FIELDS])
    user = User(headers, window, np.empty(0, TRANSITION), np.empty(0, SIGNAL), items)
    return user, _Layout(format1.INPUTS.item, {})
