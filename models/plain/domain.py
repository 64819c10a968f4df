"""A plain domain in memory: its body, and the events since it was stored."""

import lz4.block
import numpy as np
from msgspec import json

from nextpick.models.config import ModelConfig, Running
from nextpick.models.habit.prior import prior_for
from nextpick.models.habit.queue import STEP, step
from nextpick.models.habit.simd import aligned
from nextpick.models.habit.state import grown
from nextpick.models.habit.steps import SHORTAGES
from nextpick.models.habit.weights import NETWORK
from nextpick.models.habit.workspace import of_thread
from nextpick.models.jit import pinned
from nextpick.models.plain import body, steps
from nextpick.models.plain.shortcut import Shortcut
from nextpick.models.plain.shown import LISTS_AT, NO_TALLY, Tally
from nextpick.models.plain.stored import StoredDomain
from nextpick.models.popularity import FIRST_ITEMS
from nextpick.models.user.blobs import encode
from nextpick.models.user.domain import DomainState
from nextpick.models.user.entry import Entry, Tail, decoded
from nextpick.models.user.items import Items
from nextpick.models.user.journal import TRIM_SECONDS
from nextpick.models.user.learned import KINDS, context_of
from nextpick.schemas import limits
from nextpick.schemas.events import Event

_as_json, _inflate = json.Encoder().encode, lz4.block.decompress
_note_lessons = pinned(steps.note_lessons, bytearray(), bytearray())
_take = pinned(
    steps.take, aligned(NETWORK, 0), of_thread.space.works, 0.0, bytearray(), b"", 0, b"", b"", 0,
    b"", 0, NO_TALLY, bytearray(),
)  # fmt: skip


class PlainDomain:
    """`count` events have been learned since the snapshot."""

    __slots__ = (
        "_body", "_config", "_entries", "_nets", "_next", "_steps", "count", "name", "running",
        "stored",
    )  # fmt: skip

    def __init__(
        self, name: str, stored: StoredDomain, running: Running, config: ModelConfig
    ) -> None:
        self.name, self.stored, self.running, self._config = name, stored, running, config
        self._nets = prior_for(running.params.prior, name).nets
        self._body, stored.block = _inflate(stored.block, -1, True), None
        self.count = 0
        self._entries: list[bytes] = []  # These and the steps are joined only when needed.
        self._steps: list[bytes] = []

    @property
    def events_seen(self) -> int:
        return self.stored.events_seen + self.count

    def resume(self, tail: Tail, shortcut: Shortcut | None) -> None:
        """Learn a stored tail, up to any event that is not usual."""
        if shortcut and shortcut.signature == self.stored.signature:
            self._take(shortcut.steps, shortcut.lessons)
            self.count, self._entries = tail[0], [tail[1]]
            self._steps, self.stored.after = [shortcut.steps], shortcut.newest
            return
        for entry in decoded(tail):
            if not self.admit(entry.event("", self.name)) or self._take(self._next[1]) < 0:
                return
            self._append()

    def admit(self, event: Event) -> bool:
        """Whether it looks usual. If so, it is the event for `learn`."""
        stored, offset = self.stored, event.offset
        if event.time <= stored.after or self.count >= stored.room or event.stamp or not event.item:
            return False
        if (event.direction and not stored.has_calls) or (event.id and self._may_be_repeat(event)):
            return False
        if event.time - stored.oldest > self._config.bounds.seconds + TRIM_SECONDS:
            return False
        if offset is None:
            usual = stored.offset
            offset = self._config.zone_offset(event.time) if usual is None else usual
        elif offset != stored.offset:
            return False
        entry, name = Entry.of(event), _as_json(event.item)
        kind = KINDS[entry.direction]
        packed = step(context_of(entry, offset), kind, len(name), False, entry.duration)
        self._next = encode(entry), packed + name, entry.time
        return True

    def learn(self, shown: dict[str, bytes], tally: Tally) -> bytes | None:
        """Score the event against what was `shown`, learn it, and show the list for `ahead`.

        Returns that as JSON, or empty if habit has not learned of enough items. Returns None, and
        does nothing, for a new item that may be hidden, counts as popular, or evicts one.
        """
        limit = self._config.list_length
        size = self._take(self._next[1], b"", limit, shown.get(self.name, b""), tally)
        if size < 0:
            return None
        self._append()
        written, middle = of_thread.space.written[:size].tobytes(), LISTS_AT + 4 * limit
        shown[self.name] = written[:middle]
        return written[middle:]

    def tail(self) -> Tail:
        self._entries = [b"".join(self._entries)]
        return self.count, self._entries[0]

    def shortcut(self) -> Shortcut:
        self._steps = [b"".join(self._steps)]
        space, stored = of_thread.space, self.stored
        lessons = space.written[: _note_lessons(self._body, space.out)].tobytes()
        return Shortcut(stored.signature, stored.after, self._steps[0], lessons)

    def fill(self, state: DomainState) -> None:
        """Put in the models as they now are."""
        state.items = body.items_of(self._body)
        state.models = [memoryview(self._body)[body.state_start(self._body) :].tobytes()]

    def _append(self) -> None:
        entry, packed, self.stored.after = self._next
        self.count += 1
        self._entries.append(entry)
        self._steps.append(packed)

    def _may_be_repeat(self, event: Event) -> bool:
        packed, stored = encode(event.id), self.stored
        return event.time <= stored.after_with_id or packed in stored.ids + self.tail()[1]

    def _take(
        self,
        packed: bytes,
        lessons: bytes = b"",
        limit: int = 0,
        shown: bytes = b"",
        tally: Tally = NO_TALLY,
    ) -> int:
        space, stored, at = of_thread.space, self.stored, 0
        while (
            size := _take(
                self._nets, space.works, self.running.params.adaptation, self._body, packed, at,
                lessons, stored.marks, limit, shown, stored.events_seen + self.count, tally,
                space.out,
            )
        ) < 0:  # fmt: skip
            (at, shortage), start = divmod(-size, SHORTAGES), body.state_start(self._body)
            if shortage != steps.ITEM:
                self._body[start:] = grown(self._body[start:], shortage)
                continue
            items = Items(body.items_of(self._body))
            least = FIRST_ITEMS if limit else 0  # An item in a stored tail has been counted.
            if stored.marks or not least <= len(items.recent) == len(items.names) < limits.ITEMS:
                return -1
            items.add(_name_at(packed, at))
            self._body = body.joined(items.pack(), self._body[start:])
        return size


def _name_at(packed: bytes, at: int) -> str:
    found = np.frombuffer(packed, STEP, 1, at)[0]
    start = at + STEP.itemsize + int(found["extra"])
    return json.decode(packed[start : start + int(found["row"])], type=str)
