"""Makes a domain's models again from its events, and says when that has been paid for."""

from collections.abc import Callable, Generator, Mapping
from itertools import compress

from nextpick.models.placing import RUN
from nextpick.models.predictor import Context
from nextpick.models.registry import Model
from nextpick.models.user.base import Base
from nextpick.models.user.entry import KINDS, Entry
from nextpick.models.user.items import Items
from nextpick.models.user.learned import Learned, context_of

# While the models are unsettled, each event earns the replay of this many.
LATE_CREDIT, ORDERED_CREDIT = 12.0, 0.25

_BURST_SHARE = 8  # In a run of late events, a rebuild also waits until one in this many is late.
_SMALL = 32  # A journal this short is rebuilt at once.


def is_due(size: int, unsettled: int, credit: float, in_burst: bool) -> bool:
    is_paid = credit >= size and (not in_burst or unsettled * _BURST_SHARE >= size)
    return unsettled > 0 and (is_paid or size <= _SMALL)


def replay(
    domain: str,
    models: Mapping[str, Model],
    entries: list[Entry],
    base: Base | None,
    offset_at: Callable[[float], int],
) -> Generator[None, None, tuple[Learned, int]]:
    """Returns the models, and the number of events that they have only from the base.

    An entry with no offset from UTC has the last one before it, or else that of `offset_at`.
    """
    offsets, offset, earlier = [], None, 0
    for entry in entries:
        offset = offset if entry.offset is None else entry.offset
        offsets.append(offset_at(entry.time) if offset is None else offset)
    yield
    if base:
        learned, clocks = base.start(domain, models)
        counted = base.counted(entries)
        earlier = base.earlier - sum(not entry.origin for entry in compress(entries, counted))
        for entry, minutes in compress(zip(entries, offsets, strict=True), counted):
            _catch_up(learned, clocks, entry, context_of(entry, minutes))
            yield
        others = [not is_counted for is_counted in counted]
        entries, offsets = list(compress(entries, others)), list(compress(offsets, others))
    else:
        learned = Learned(domain, models, Items(), Context(0.0, 0.0))
    for start in range(0, len(entries), RUN):
        run = entries[start : start + RUN], offsets[start : start + RUN]
        if learned.takes_at_once(run[0]):
            learned.learn_run(*run)
        else:
            for entry, minutes in zip(*run, strict=True):
                learned.learn(entry, context_of(entry, minutes))
        yield
    return learned, earlier


def _catch_up(learned: Learned, clocks: dict[str, float], entry: Entry, context: Context) -> None:
    """Give an event that the base has counted to the models that the base has no state of."""
    for name, predictor in learned.predictors.items():
        if entry.item and entry.time > clocks[name]:
            slot = learned.items.slots[entry.item]
            predictor.learn(slot, KINDS[entry.direction], entry.duration, context)
