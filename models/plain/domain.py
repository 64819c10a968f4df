"""A plain domain in memory: its body, and the events since it was stored."""

from functools import lru_cache
from typing import Protocol

import lz4.block
from msgspec import Raw, Struct, json
from msgspec.structs import replace

from nextpick.models.config import ModelConfig, Running
from nextpick.models.habit.prior import prior_for
from nextpick.models.habit.queue import RANK, bare_step, step
from nextpick.models.habit.simd import Array, aligned
from nextpick.models.habit.state import AHEAD, NOW, grow
from nextpick.models.habit.weights import NETWORK
from nextpick.models.habit.workspace import of_thread
from nextpick.models.jit import pinned
from nextpick.models.plain import body, head, steps
from nextpick.models.plain.shown import NO_TALLY, Tally
from nextpick.models.plain.steps import ALL_TAKEN, Usual
from nextpick.models.plain.stored import StoredDomain, deflated
from nextpick.models.popularity import FIRST_ITEMS
from nextpick.models.user.blobs import encode
from nextpick.models.user.domain import DomainState
from nextpick.models.user.entry import KINDS, Entry, Tail, decoded, packed_ids
from nextpick.models.user.items import Items
from nextpick.models.user.journal import TRIM_SECONDS
from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event, Request

_NO_EVENT = b"", b"", 0.0
_NOTHING: Usual = b"", 0.0, *_NO_EVENT

_as_json, _inflate = json.Encoder().encode, lz4.block.decompress
_take = pinned(
    steps.take, aligned(NETWORK, 0), of_thread.space.works, 0.0, bytearray(), b"", False, b"", 0,
    _NOTHING, b"", 0, 0, 0, NO_TALLY, bytearray(),
)  # fmt: skip


class Owner(Protocol):
    """The domain's user. A usual input gives them a new head."""

    packed_head: bytes
    is_saved: bool  # Whether that head is the stored one.


@lru_cache(1024)
def _nets_of(running: Running, domain: str) -> Array:
    return prior_for(running.params.prior, domain).nets


class PlainDomain(Struct, gc=False):
    """Without a `body`, one is made from the stored block and the shortcut for each event."""

    name: str
    running: Running
    config: ModelConfig
    stored: StoredDomain
    body: bytearray | None = None
    events_seen: int = 0  # As of the last input that it took.

    def admit(self, event: Event, arrival: float, owner: Owner) -> Usual | None:
        """If it looks usual, what to `take`."""
        stored, time, offset = self.stored, event.time, event.offset
        stamp = event.stamp or time
        if time <= stored.after or stamp <= stored.last_stamp or not event.item:
            return None
        if event.direction and not stored.has_calls:
            return None
        if event.id and self._may_have(event, owner):
            return None
        if time - stored.oldest > self.config.bounds.seconds + TRIM_SECONDS:
            return None
        if offset is None:
            offset = self._usual_offset(time)
        elif offset != stored.offset:
            return None
        entry, kind = Entry.of(event), KINDS[event.direction]
        packed = step(entry, time + offset * 60, event.context, kind, 0, 0, event.duration)
        return packed, arrival, _as_json(event.item), encode(entry), stamp

    def answer(self, request: Request, owner: Owner, is_shown: bool) -> Raw | None:
        """The list for a request that `is_simple`, as JSON, unless that takes the `Profile`."""
        time, length = request.time, self.config.list_length
        if time <= self.stored.after:
            return None
        k, offset = request.k or length, request.offset
        local = time + 60 * (self._usual_offset(time) if offset is None else offset)
        asked = step(request, local, request.context, RANK, k, NOW), request.arrival, *_NO_EVENT
        listed = self.take(asked, owner, length, NO_TALLY, True, is_shown)
        return None if request.fill and of_thread.space.listed[0] < k else listed or None

    def ahead(self, owner: Owner) -> Raw | None:
        """Show the list that follows the latest event. Returns as `take` does."""
        length = self.config.list_length
        asked = bare_step(RANK, length, AHEAD), 0.0, *_NO_EVENT
        return self.take(asked, owner, length, NO_TALLY, True)

    def take(
        self,
        usual: Usual,
        owner: Owner,
        length: int,
        tally: Tally,
        stays: bool,
        is_kept: bool = True,
    ) -> Raw | None:
        """Score an event against the list shown last, learn it, and show the list for `ahead`.

        Returns that as JSON, or empty if habit has not learned of enough items. Returns None, and
        learns nothing, if the event proves not to be usual. Unless the user `stays` in memory the
        body goes at once, so that the next one reuses its memory.
        """
        space, stored, running = of_thread.space, self.stored, self.running
        whole, at = (self.body, ALL_TAKEN) if self.body else (_inflate(stored.block, -1, True), 0)
        while True:
            listed, at, end, self.events_seen = _take(
                _nets_of(running, self.name), space.works, running.params.adaptation, whole,
                owner.packed_head, owner.is_saved, self.name.encode(), at, usual, stored.marks,
                length, stored.events_seen, stored.room, tally, space.out,
            )  # fmt: skip
            if listed >= 0:
                break
            if -listed == steps.NO_SHORTCUT and self._catch_up(owner, whole):
                at, stays = ALL_TAKEN, True
                self._keep(whole)
            elif -listed == steps.NEW_ITEM and self._add_item(whole, usual[2], owner, tally):
                stays = True
            elif -listed < steps.UNUSUAL:
                grow(whole, -listed, body.state_start(whole))
            else:
                return None
        if end and is_kept:
            owner.packed_head, owner.is_saved = space.written[at:end].tobytes(), False
        if stays and not self.body:
            self._keep(whole)
        return Raw(space.written[listed:at].tobytes())

    def has_tail(self, owner: Owner) -> bool:
        """Bring the body up to date, unless some event of the tail is not usual."""
        return bool(self.body) or self.take(_NOTHING, owner, 0, NO_TALLY, True) is not None

    def folded(self, old: StoredDomain, tail: Tail) -> StoredDomain:
        """Once it `has_tail`: the stored domain that replaces the `old` one and that tail."""
        assert self.body
        stored, (count, entries), events = self.stored, tail, decoded(tail)
        stored.events_seen, stored.room = stored.events_seen + count, stored.room - count
        stored.after, stored.ids = events[-1].time, stored.ids + packed_ids(events)
        stored.last_stamp = events[-1].span()[1]
        earlier, before = old.unentered or (0, b"")
        unentered = earlier + count, memoryview(b"".join((before, entries)))
        return replace(stored, block=deflated(self.body), unentered=unentered)

    def fill(self, state: DomainState) -> None:
        """Put in the models, which are without the tail unless it `has_tail`."""
        whole = self.body or _inflate(self.stored.block, -1, True)
        state.items = body.items_of(whole)
        state.models = [memoryview(whole)[body.state_start(whole) :].tobytes()]

    def _usual_offset(self, time: float) -> int:
        return self.config.zone_offset(time) if self.stored.offset is None else self.stored.offset

    def _keep(self, whole: bytearray) -> None:
        # A view would keep the whole snapshot in memory.
        self.body, self.stored.block, self.stored.unentered = whole, None, None

    def _may_have(self, event: Event, owner: Owner) -> bool:
        packed, stored = encode(event.id), self.stored
        if (event.stamp or event.time) <= stored.after_with_id or packed in stored.ids:
            return True
        return packed in head.without_shortcuts(owner.packed_head)

    def _catch_up(self, owner: Owner, whole: bytearray) -> bool:
        """Learn a tail that has no shortcut into the body, if all of its events are usual."""
        before, again = (owner.packed_head, owner.is_saved), replace(self, body=whole)
        try:
            sections = {each[:2]: each for each in head.split(owner.packed_head)}
            entries = decoded(sections.pop((head.TAIL, self.name))[2:])
        except Refusal:  # Opening the user will say so.
            return False
        _, _, rewritten, active = head.start_of(owner.packed_head)
        owner.packed_head = head.joined(rewritten, active, sections.values())
        for entry in entries:
            usual = again.admit(entry.event("", self.name), 0.0, owner)
            if not usual or again.take(usual, owner, 0, NO_TALLY, True) is None:
                owner.packed_head, owner.is_saved = before
                return False
        owner.is_saved = before[1]
        return True

    def _add_item(self, whole: bytearray, name: bytes, owner: Owner, tally: Tally) -> bool:
        """Not one that may be hidden, counts as popular, or evicts another.

        An event with no `tally` is from a stored tail, so its item has been counted already.
        """
        items, least = Items(body.items_of(whole)), 0 if tally is NO_TALLY else FIRST_ITEMS
        if self.stored.marks or not least <= len(items.recent) == len(items.names) < limits.ITEMS:
            return False
        items.add(json.decode(name))
        whole[:] = body.joined(items.pack(), whole[body.state_start(whole) :])
        owner.packed_head = head.made_due(owner.packed_head)  # The stored body lacks the item.
        return True
