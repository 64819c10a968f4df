"""Makes a domain's models again from its events, and says when that has been paid for."""

from collections.abc import Callable, Generator, Mapping

from nextpick.models.predictor import Context
from nextpick.models.registry import Model
from nextpick.models.user.base import Base
from nextpick.models.user.entry import Entry
from nextpick.models.user.items import Items
from nextpick.models.user.learned import KINDS, Learned, context_of

# While the models are unsettled, each event earns the replay of this many.
LATE_CREDIT, ORDERED_CREDIT = 12.0, 0.25

_BURST_SHARE = 8  # In a run of late events, a rebuild also waits until one in this many is late.
_SMALL = 32  # A journal this short is rebuilt at once.
_STRIDE = 32  # Events replayed between two pauses.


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
    contexts, offset = [], None
    for entry in entries:
        offset = offset if entry.offset is None else entry.offset
        contexts.append(context_of(entry, offset_at(entry.time) if offset is None else offset))
        if len(contexts) % (16 * _STRIDE) == 0:
            yield
    events, earlier = list(zip(entries, contexts, strict=True)), 0
    if base:
        learned, clocks = base.start(domain, models)
        counted = base.counted(entries)
        known = [event for event, is_counted in zip(events, counted, strict=True) if is_counted]
        events = [
            event for event, is_counted in zip(events, counted, strict=True) if not is_counted
        ]
        earlier = base.earlier - sum(not entry.origin for entry, _ in known)
        for entry, context in known:
            _catch_up(learned, clocks, entry, context)
            yield
    else:
        learned = Learned(domain, models, Items(), Context(0.0, 0.0))
    for start in range(0, len(events), _STRIDE):
        for entry, context in events[start : start + _STRIDE]:
            learned.learn(entry, context)
        yield
    return learned, earlier


def _catch_up(learned: Learned, clocks: dict[str, float], entry: Entry, context: Context) -> None:
    """Give an event that the base has counted to the models that the base has no state of."""
    for name, predictor in learned.predictors.items():
        if entry.item and entry.time > clocks[name]:
            slot = learned.items.slots[entry.item]
            predictor.learn(slot, KINDS[entry.direction], entry.duration, context)
