"""A plain domain in memory: its body, and the events since it was stored."""

from functools import lru_cache
from typing import Protocol

import lz4.block
from msgspec import Struct, json
from msgspec.structs import replace

from nextpick.models.config import ModelConfig, Running
from nextpick.models.habit.prior import prior_for
from nextpick.models.habit.queue import step
from nextpick.models.habit.simd import Array, aligned
from nextpick.models.habit.state import grow
from nextpick.models.habit.steps import SHORTAGES
from nextpick.models.habit.weights import NETWORK
from nextpick.models.habit.workspace import of_thread
from nextpick.models.jit import pinned
from nextpick.models.plain import body, steps
from nextpick.models.plain.shortcut import Shortcut
from nextpick.models.plain.shown import LISTS_AT, NO_TALLY, Tally
from nextpick.models.plain.stored import StoredDomain, deflated
from nextpick.models.popularity import FIRST_ITEMS
from nextpick.models.user.blobs import encode
from nextpick.models.user.domain import DomainState
from nextpick.models.user.entry import KINDS, Entry, Tail, decoded, packed_ids
from nextpick.models.user.items import Items
from nextpick.models.user.journal import TRIM_SECONDS
from nextpick.schemas import limits
from nextpick.schemas.events import Event

SNAPSHOT_DUE = 2**30

_as_json, _inflate = json.Encoder().encode, lz4.block.decompress
_room_for_lessons = pinned(steps.room_for_lessons, bytearray())
_take = pinned(
    steps.take, aligned(NETWORK, 0), of_thread.space.works, 0.0, bytearray(), bytearray(), 0, 0,
    bytearray(), b"", b"", 0, b"", 0, NO_TALLY, bytearray(),
)  # fmt: skip


class Head(Protocol):
    """What a usual event changes of its user, by domain."""

    tail: dict[str, Tail]
    shown: dict[str, bytes]
    shortcuts: dict[str, Shortcut]
    rewritten: int  # It becomes `SNAPSHOT_DUE` once the stored body lacks an item of the shortcut.


@lru_cache(1024)
def _nets_of(running: Running, domain: str) -> Array:
    return prior_for(running.params.prior, domain).nets


class PlainDomain(Struct, gc=False):
    """Without a `body`, one is made from the stored block and the shortcut for each event."""

    name: str
    running: Running
    config: ModelConfig
    stored: StoredDomain
    head: Head
    shortcut: Shortcut
    body: bytearray | None = None

    @property
    def events_seen(self) -> int:
        return self.stored.events_seen + self.shortcut.count

    def catch_up(self) -> bool:
        """Learn a tail that has no shortcut. Returns False once an event is not usual."""
        for entry in decoded(self.head.tail[self.name]):
            admitted = self.admit(entry.event("", self.name))
            if not admitted or self._take(*admitted, 0, NO_TALLY, True) < 0:
                return False
        self.head.shortcuts[self.name] = self.shortcut
        return True

    def admit(self, event: Event) -> tuple[Entry, bytes] | None:
        """If it looks usual, what `learn` takes."""
        stored, time, offset = self.stored, event.time, event.offset
        if time <= stored.after or time <= self.shortcut.newest or event.stamp or not event.item:
            return None
        if self.shortcut.count >= stored.room or (event.direction and not stored.has_calls):
            return None
        if event.id and self._may_be_repeat(event):
            return None
        if time - stored.oldest > self.config.bounds.seconds + TRIM_SECONDS:
            return None
        if offset is None:
            offset = self.config.zone_offset(time) if stored.offset is None else stored.offset
        elif offset != stored.offset:
            return None
        entry, kind = Entry.of(event), KINDS[event.direction]
        return entry, step(entry, time + offset * 60, event.context, kind, 0, 0, event.duration)

    def learn(self, entry: Entry, packed: bytes, tally: Tally, stays: bool) -> bytes | None:
        """Score the event against the list shown last, learn it, and show the list for `ahead`.

        Returns that as JSON, or empty if habit has not learned of enough items. Returns None, and
        does nothing, for a new item that may be hidden, counts as popular, or evicts one. Unless
        the user `stays` in memory the body goes at once, so that the next one reuses its memory.
        """
        name, head, limit = self.name, self.head, self.config.list_length
        size = self._take(entry, packed, limit, tally, stays)
        if size < 0:
            return None
        count, entries = head.tail.get(name) or (0, b"")
        head.tail[name], head.shortcuts[name] = (count + 1, entries + encode(entry)), self.shortcut
        written, middle = of_thread.space.written[:size], LISTS_AT + 4 * limit
        head.shown[name] = written[:middle].tobytes()
        return written[middle:].tobytes()

    def folded(self, old: StoredDomain) -> StoredDomain:
        """What takes the place of the `old` stored domain and the tail. It goes on from that."""
        stored, (count, entries) = self.stored, self.head.tail[self.name]
        block = deflated(self._inflated())
        stored.events_seen, stored.room = stored.events_seen + count, stored.room - count
        stored.after, self.shortcut = self.shortcut.newest, Shortcut()
        stored.ids += packed_ids((count, entries))
        earlier, before = old.unentered or (0, b"")
        unentered = earlier + count, memoryview(b"".join((before, entries)))
        return replace(stored, block=block, unentered=unentered)

    def fill(self, state: DomainState) -> None:
        """Put in the models as they now are."""
        whole = self._inflated()
        state.items = body.items_of(whole)
        state.models = [memoryview(whole)[body.state_start(whole) :].tobytes()]

    def _may_be_repeat(self, event: Event) -> bool:
        packed, stored = encode(event.id), self.stored
        if event.time <= stored.after_with_id or packed in stored.ids:
            return True
        count, entries = self.head.tail.get(self.name) or (0, b"")
        return count == self.shortcut.count and packed in entries  # Else it is one of them.

    def _inflated(self) -> bytearray:
        if not self.body:
            self._take(None, b"", 0, NO_TALLY, True)
        assert self.body
        return self.body

    def _take(
        self, entry: Entry | None, packed: bytes, limit: int, tally: Tally, stays: bool
    ) -> int:
        space, stored, shortcut, running = of_thread.space, self.stored, self.shortcut, self.running
        new, name = len(shortcut.steps), _as_json(entry.item) if entry else b""
        whole, at = (self.body, new) if self.body else (_inflate(stored.block, -1, True), 0)
        shortcut.steps += packed
        while (
            size := _take(
                _nets_of(running, self.name), space.works, running.params.adaptation, whole,
                shortcut.steps, at, new, shortcut.lessons, name, stored.marks, limit,
                self.head.shown.get(self.name, b""), stored.events_seen + shortcut.count, tally,
                space.out,
            )
        ) < 0:  # fmt: skip
            at, shortage = divmod(-size, SHORTAGES)
            if shortage == steps.LESSONS:
                shortcut.lessons = bytearray(_room_for_lessons(whole))
            elif shortage != steps.ITEM:
                grow(whole, shortage, body.state_start(whole))
            elif entry and self._add_item(whole, entry.item, is_counted=not limit):
                stays = True
            else:
                del shortcut.steps[new:]
                return -1
        if entry:
            shortcut.count, shortcut.newest = shortcut.count + 1, entry.time
        if stays and not self.body:
            # A view would keep the whole snapshot in memory.
            self.body, stored.block, stored.unentered = whole, None, None
        return size

    def _add_item(self, whole: bytearray, name: str, is_counted: bool) -> bool:
        """The item of an event in a stored tail `is_counted` among the user's first already."""
        items, least = Items(body.items_of(whole)), 0 if is_counted else FIRST_ITEMS
        if self.stored.marks or not least <= len(items.recent) == len(items.names) < limits.ITEMS:
            return False
        items.add(name)
        whole[:] = body.joined(items.pack(), whole[body.state_start(whole) :])
        self.head.rewritten = SNAPSHOT_DUE
        return True
