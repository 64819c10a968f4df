"""One user in one domain: the journal and the controls, and the models that follow from them."""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from functools import partial
from typing import Any

from msgspec import Struct, field

from nextpick.models.config import Bounds, Running
from nextpick.models.predictor import SELECTED, Context, Moment, Predictor, Ranking
from nextpick.models.user import lists, rebuild
from nextpick.models.user.base import Base
from nextpick.models.user.blobs import Blobs
from nextpick.models.user.controls import Controls, Gap, hashed
from nextpick.models.user.entry import KINDS, Entry
from nextpick.models.user.items import Items, Packed
from nextpick.models.user.journal import Journal, Placement
from nextpick.models.user.learned import Learned, context_of
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request, Situation
from nextpick.schemas.records import Suggestion

# Called for each new selection in order, before any model has seen it.
Observer = Callable[["Domain", Event, Context], None]
# Called in its place for a run of events, with their slots.
RunObserver = Callable[["Domain", list[Event], list[int]], None]


class Outcome(IntEnum):
    IN_ORDER = 0
    LATE = 1
    REPEAT = 2
    BEYOND = 3  # Older than the history that is kept.


_IN_ORDER, _LATE = Outcome.IN_ORDER, Outcome.LATE


class DomainState(Struct, array_like=True):
    journal: Journal = field(default_factory=Journal)
    controls: Controls | None = None
    base: list[int] = []  # Its blobs.
    signature: int = 0  # Of the models that made the rest. Any other calls for a rebuild.
    items: Packed | None = None
    last: Context = field(default_factory=lambda: Context(0.0, 0.0))
    models: list[bytes] = []
    events_seen: int = 0
    has_calls: bool = False
    unsettled: int = 0  # Events that the models do not have in their place.
    credit: float = 0.0


class Domain:
    """While `is_due`, the models wait for `rebuilding`. That depends on the inputs alone."""

    __slots__ = (
        "_blobs", "_bounds", "_edits", "base", "controls", "credit", "events_seen", "has_calls",
        "is_due", "is_stale", "journal", "learned", "name", "running", "unsettled",
    )  # fmt: skip

    def __init__(
        self, name: str, running: Running, bounds: Bounds, blobs: Blobs, state: DomainState | None
    ) -> None:
        state = state or DomainState(signature=running.signature)
        self.name, self.running, self._bounds, self._blobs = name, running, bounds, blobs
        self.journal, self.controls, self.base = state.journal, state.controls, state.base
        self.events_seen, self.has_calls = state.events_seen, state.has_calls
        self.unsettled, self.credit, self._edits = state.unsettled, state.credit, 0
        # Other models made the stored state, so these start empty.
        self.is_stale = state.signature != running.signature
        self.is_due = self.is_stale
        items = Items(None if self.is_stale else state.items)
        self.learned = Learned(name, running.models, items, state.last)
        self.learned.is_counted = not self.is_stale
        if not self.is_stale:
            for predictor, saved in zip(self.predictors.values(), state.models, strict=False):
                predictor.load(saved)

    @property
    def items(self) -> Items:
        return self.learned.items

    @property
    def last(self) -> Context:
        return self.learned.last

    @property
    def predictors(self) -> dict[str, Predictor[Any]]:
        return self.learned.predictors

    @property
    def served(self) -> str:
        return self.running.served

    def state(self) -> DomainState:
        learned = self.learned
        return DomainState(
            self.journal, self.controls, self.base, 0 if self.is_due else self.running.signature,
            learned.items.pack(), learned.last, [p.save() for p in learned.predictors.values()],
            self.events_seen, self.has_calls, self.unsettled, self.credit,
        )  # fmt: skip

    @property
    def is_shared(self) -> bool:
        """Whether it counts towards what is popular, and is offered that. Calls never are."""
        return self.running.is_shared and not self.has_calls

    def entries(self) -> list[Entry]:
        return self.journal.entries(self._blobs, self._bounds)

    def blob_numbers(self) -> list[int]:
        return self.journal.blob_numbers(self._blobs) + self.base

    def load_base(self) -> Base | None:
        return Base.load(self.base, self._blobs) if self.base else None

    def set_base(self, base: Base | None) -> None:
        for number in self.base:
            self._blobs.put(number, None)
        self.base = base.store(self._blobs) if base else []
        self._outdate()

    def add(self, event: Event, offset: int, observe: Observer | None, defer: bool) -> Outcome:
        entry, controls = Entry.of(event), self.controls
        if controls and controls.removed and controls.keeps_out(entry):
            controls.leave_gaps([entry])
            self._blobs.touched = True
            self.is_due |= bool(controls.undos) and self._may_undo(entry)
            raise Refusal("forgotten", "the event is from before its item's `remove`")
        placement = self.journal.add(entry, self._blobs, self._bounds)
        if placement:
            if placement == Placement.REVISED:
                self._unsettle(True)
            return Outcome.BEYOND if placement == Placement.BEYOND else Outcome.REPEAT
        if defer:
            self._defer(1)
        context = context_of(entry, offset)
        is_late = entry.time < self.learned.last.time
        if observe and not is_late and event.is_selection:
            observe(self, event, context)
        self.take(entry, None if defer else context)
        if is_late and not defer:
            self._unsettle(True)
        return _LATE if is_late else _IN_ORDER

    def add_run(
        self,
        events: list[Event],
        offsets_of: Callable[[list[Entry]], list[int]],
        observe: RunObserver | None,
        defer: bool,
    ) -> bool:
        """As `add` for each, if all are plainly new. Returns whether they were."""
        entries, is_settled = list(map(Entry.of, events)), not (self.unsettled or self.is_due)
        if self.controls or not (defer or (is_settled and self.learned.takes_at_once(entries))):
            return False
        if not self.journal.is_followed_by(entries):
            return False
        offsets = offsets_of(entries)
        self.journal.add_run(entries, self._blobs, self._bounds)
        if defer:
            self._defer(len(entries))
        else:
            self.learned.learn_run(entries, offsets, observe and partial(observe, self, events))
        self.events_seen, self._edits = self.events_seen + len(entries), self._edits + 1
        if not self.has_calls and any(entry.direction for entry in entries):
            self.has_calls, self.learned.is_counted = True, False
        return True

    def take(self, entry: Entry, context: Context | None) -> None:
        """Count an event that has entered the journal. With a `context`, the models learn it."""
        if context and not self.is_stale:
            if self.unsettled and context.time >= self.learned.last.time:
                self._unsettle(False)
            self.learned.learn(entry, context)
        self.events_seen += 1
        self._edits += 1
        if entry.direction and not self.has_calls:
            self.has_calls, self.learned.is_counted = True, False
        if controls := self.controls:
            if KINDS[entry.direction] == SELECTED:
                controls.note_selection(entry)
            self.is_due |= bool(controls.undos) and self._may_undo(entry)

    def skip(self, entries: list[Entry], last: Context) -> None:
        """Count usual events, which have entered the journal and the models already."""
        self.events_seen, self.learned.last = self.events_seen + len(entries), last
        if self.unsettled:
            self.credit += len(entries) * rebuild.ORDERED_CREDIT
        self._note_selections(entries)

    def pause(self) -> None:
        """A run of events has ended, so a rebuild that has been paid for need not wait."""
        self.is_due |= rebuild.is_due(self._replayed(), self.unsettled, self.credit, False)

    def control(self, request: Request) -> int:
        """Carry out any command but `predict` and `forget`. Returns the events erased."""
        controls = self.controls = self.controls or Controls()
        self._blobs.touched = True
        if request.action == "remove":
            names = {request.item, request.contact or request.item}
            return self.remove({hashed(name): request.time for name in names})
        if request.action == "undo":
            if controls.undo(request, self.journal.oldest if self.journal.dropped else 0.0):
                self._outdate()
        else:
            controls.switch(request)
            if request.action == "dismiss":
                later = list(self.journal.since(request.time, self._blobs))
                self._note_selections(controls.in_effect(later))
        return 0

    def remove(self, times: dict[int, float], gaps: Iterable[Gap] = ()) -> int:
        """Erase the items of these hashes, each up to its time. Returns the events erased."""
        controls = self.controls = self.controls or Controls()
        for key, time in times.items():
            controls.remove(key, time)
        erased = self.journal.erase(controls.keeps_out, self._blobs)
        controls.leave_gaps(erased, gaps)
        count, base = len(erased), self.load_base()
        for item in [name for name in base.items[0] if hashed(name) in times] if base else ():
            assert base
            count += base.uncovered.get(item, 0)
            base = base.without(item, self.name, self.running.models)
            self.set_base(base)
        if erased or any(hashed(name) in times for name in self.items.names):
            self._outdate()
        self._blobs.touched = True
        return count

    def forget(self, until: float) -> bool:
        """Erase all up to that time. Returns whether anything is left."""
        self.journal.erase(lambda entry: entry.time <= until or entry.origin > 0, self._blobs)
        self.journal.dropped = 0
        self.set_base(None)
        self.learned = Learned(self.name, self.running.models, Items(), Context(0.0, 0.0))
        if self.controls:
            self.controls.forget(until)
            self.controls = None if self.controls == Controls() else self.controls
        return bool(self.journal.size or self.controls)

    def rebuilding(
        self, zone_offset: Callable[[float], int], usual_offset: Callable[[float], int]
    ) -> Iterator[None]:
        """Make the models again from the journal, a few events at each step.

        The old ones serve until the last step. If the domain has changed by then, it stays due.
        """
        base = self.load_base()
        if base and base.last.time < self.journal.newest - self._bounds.seconds:
            self.set_base(base := None)
        edits, held = self._edits, self.entries()
        entries = self.controls.in_effect(held) if self.controls else held
        # Where a domain gives offsets of its own, the latest says nothing of the time before.
        offset_at = zone_offset if any(e.offset is not None for e in held) else usual_offset
        models = self.running.models
        learned, earlier = yield from rebuild.replay(self.name, models, entries, base, offset_at)
        if edits != self._edits:
            return
        undone = len(held) - len(entries)
        self.events_seen = earlier + self.journal.dropped + self.journal.size - undone
        self.has_calls = any(entry.direction for entry in entries)
        self.credit = min(max(self.credit - len(held), 0.0), len(held))
        self.learned, self.unsettled, self.is_due, self.is_stale = learned, 0, False, False
        self._note_selections(entries, afresh=True)
        self._blobs.touched = True

    def context(self, at: Situation, offset: int) -> Context:
        clock, local = max(at.time, self.learned.last.time), at.time + offset * 60
        return Context(clock, local, at.latitude, at.longitude, at.wifi, at.cell, at.context)

    def rank(
        self, model: str, context: Context, moment: Moment, k: int, among: list[str] | None = None
    ) -> Ranking:
        """A model's best `k` known items that may be listed and, if given, are `among` these."""
        predictor = self.learned.predictors[model]
        if among is None and not self.controls:
            return predictor.rank(context, moment, k)
        return lists.allowed(predictor, self.controls, context, moment, k, among)

    def suggest(
        self, context: Context, moment: Moment, k: int, among: list[str] | None = None
    ) -> list[Suggestion]:
        return self.listing(context, moment, k, among)[0]

    def listing(
        self, context: Context, moment: Moment, k: int, among: list[str] | None = None
    ) -> tuple[list[Suggestion], list[int]]:
        """The served model's list, and the slot of each of its items."""
        predictor = self.learned.predictors[self.running.served]
        if among is None and not self.controls:
            ranking = predictor.rank(context, moment, k)
            return lists.named(ranking, predictor.items), ranking.slots
        listed = lists.composed(predictor, self.controls, self.has_calls, context, moment, k, among)
        return listed, [predictor.items.find(entry.item) for entry in listed]

    def _replayed(self) -> int:
        return min(self.journal.size, self._bounds.events)

    def _defer(self, count: int) -> None:
        self.unsettled += count
        self.credit += count * rebuild.LATE_CREDIT
        self._blobs.touched = True

    def _unsettle(self, is_late: bool) -> None:
        self.unsettled += is_late
        self._edits += 1
        self.credit += rebuild.LATE_CREDIT if is_late else rebuild.ORDERED_CREDIT
        self.is_due |= rebuild.is_due(self._replayed(), self.unsettled, self.credit, is_late)

    def _outdate(self) -> None:
        self._edits += 1
        self.is_due = self._blobs.touched = True

    def _may_undo(self, entry: Entry) -> bool:
        later = (e for e in self.journal.since(entry.time, self._blobs) if e.time > entry.time)
        return self.controls is not None and self.controls.may_undo(entry, later)

    def _note_selections(self, entries: list[Entry], afresh: bool = False) -> None:
        if self.controls and (dismissed := self.controls.switches.get("dismiss")):
            latest = {e.item: e for e in entries if KINDS[e.direction] == SELECTED}
            for switch in dismissed.values() if afresh else ():
                switch.used = False
            for entry in latest.values():
                self.controls.note_selection(entry)
