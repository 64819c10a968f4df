"""A user in memory: how one is loaded from the stored values, and what must be stored again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from nextpick.models.config import ModelConfig
from nextpick.models.plain import stored
from nextpick.models.plain.domain import PlainDomain
from nextpick.models.plain.head import SNAPSHOT_DUE, cost_of, without_shortcuts
from nextpick.models.user import format1, snapshot
from nextpick.models.user.blobs import Blobs
from nextpick.models.user.entry import decoded
from nextpick.models.user.profile import Profile, ProfileState
from nextpick.schemas.errors import Refusal
from nextpick.streams.kafka.topics import placement_of
from nextpick.streams.state.layout import (
    HEAD,
    PART_BYTES,
    Head,
    blob_key,
    decode_head,
    encode_head,
    part_key,
)

# A snapshot is due once storing the tail again and again has cost about as many bytes,
_MOST_REWRITTEN = 16_000
TAIL = 7  # or once it has more events than this that a load would have to learn again.
_MOST_UNENTERED = 96  # With more events than this for the journal, a snapshot opens the user.

Read = Callable[[bytes], bytes | None]
Changes = dict[bytes, bytes | None]


class User(Struct, eq=False):
    """Usual events go to its plain domains and its packed head, until it is opened.

    Asking for its `profile` or its `head` opens it, which raises `Refusal` if it is damaged.
    """

    name: str
    key: bytes
    sampled: bool
    _config: ModelConfig
    _read: Read
    packed_head: bytes = encode_head(Head())  # While it is open, as of the last `save`.
    _fetched: bytes | None = None  # The snapshot's first part, if it was read ahead.
    _plain: dict[str, PlainDomain] = {}
    _opened: tuple[Profile, Head] | None = None
    is_saved: bool = True  # Whether no usual input has come since the last `save`.
    is_asked: bool = False  # Whether a command that needs the profile has come since the snapshot.
    open_events: int = 0  # Single events that the profile has taken since it was saved.

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    @property
    def profile(self) -> Profile:
        return (self._opened or self._open())[0]

    @property
    def head(self) -> Head:
        return (self._opened or self._open())[1]

    @property
    def is_placed(self) -> bool:
        """Whether this is known to be its partition. A restore can copy an erasure to several."""
        return bool(self._plain or self._fetched) or self.head.placement is not None

    def opened(self) -> "User":
        if not self._opened:
            self._open()
        return self

    @contextmanager
    def changing_head(self) -> Iterator[Head]:
        """This does not open the user."""
        head = self._opened[1] if self._opened else decode_head(self.packed_head)
        yield head
        if not self._opened:
            self.packed_head = encode_head(head)

    def plain(self, name: str) -> PlainDomain | None:
        """The domain, if usual events can go to it."""
        if (domain := self._plain.get(name)) or self._opened:
            return domain
        try:
            domains = stored.unpack(self._snapshot()).domains
        except Refusal:  # Opening it will tell damage from a user who has no such snapshot.
            return None
        # Another's rebuild comes first, as that counts the user anew.
        is_current = len(domains) == 1 or all(map(self._is_current, domains, domains.values()))
        return self._domain(name, domains[name]) if is_current and name in domains else None

    def save(self, changes: Changes) -> None:
        if not self._opened and cost_of(self.packed_head) > _MOST_REWRITTEN:
            try:
                if not self._fold(changes):
                    self.head.rewritten = SNAPSHOT_DUE
            except Refusal:  # The tail stays, and an event will find the damage.
                self.packed_head, self._plain = without_shortcuts(self.packed_head), {}
        if self._opened:
            self._save_open(*self._opened, changes)
        changes[HEAD + self.key], self.is_saved = self.packed_head, True

    def close(self) -> None:
        """After `save`, and while nobody has the profile: drop it, if usual events are to come."""
        if self.head.parts and not self.head.tail:
            if not self.is_asked and stored.is_plain(self.profile):
                self._opened = None
            self.is_asked = False
        self.open_events = 0

    def _open(self) -> tuple[Profile, Head]:
        head = decode_head(self.packed_head)
        try:
            profile = self._from_format1(head) if head.placement is None else self._resumed(head)
        finally:
            self._plain, self._fetched = {}, None
        if profile.is_due:
            profile.settle()
            head.shown.clear()
        self._opened = profile, head
        return self._opened

    def _save_open(self, profile: Profile, head: Head, changes: Changes) -> None:
        tails = profile.tails()
        changed = [name for name, tail in tails.items() if tail != head.tail.get(name)]
        head.shortcuts = {n: each for n, each in head.shortcuts.items() if n not in changed}
        slow = sum(tail[0] for name, tail in tails.items() if name not in head.shortcuts)
        head.rewritten += sum(len(entries) for _, entries in tails.values())
        head.tail, head.forgotten = tails, profile.forgotten
        head.user = self.name if profile.domains else ""
        if head.placement is None:
            head.placement = placement_of(self.name)
        if profile.blobs.touched or slow > TAIL or head.rewritten > _MOST_REWRITTEN:
            self._save_snapshot(profile, changes)
        self.packed_head = encode_head(head)

    def _is_current(self, name: str, kept: stored.StoredDomain) -> bool:
        return self._config.running(name, self.sampled, self.name).signature == kept.signature

    def _domain(self, name: str, kept: stored.StoredDomain) -> PlainDomain | None:
        """None unless it is plain, and today's models made it."""
        running = self._config.running(name, self.sampled, self.name)
        if not kept.block or running.signature != kept.signature:
            return None
        domain = self._plain[name] = PlainDomain(name, running, self._config, kept)
        self._fetched = None
        return domain

    def _resumed(self, head: Head) -> Profile:
        kept = stored.unpack(self._snapshot()) if head.parts else None
        state = snapshot.unpack(kept.rest) if kept else ProfileState()
        packed, has_tail, unentered = self.packed_head, {}, {}
        for name, each in kept.domains.items() if kept else ():
            count, entries = each.unentered or (0, b"")
            unentered[name] = count, bytes(entries)
            if domain := self._plain.get(name) or self._domain(name, each):
                has_tail[name] = name in head.tail and domain.has_tail(self)
                domain.fill(state.domains[name])
        if self.packed_head is not packed:  # A tail has got its shortcut.
            later = decode_head(self.packed_head)
            head.shortcuts, head.rewritten = later.shortcuts, later.rewritten
        blobs = Blobs(state.blobs, self._blob_reader())
        profile = Profile(self.name, self._config, state, blobs, head.forgotten)
        for name, tail in unentered.items():
            if tail[0]:
                profile.resume(name, tail, name in has_tail)
                profile.domains[name].journal.mark()
        for name, tail in head.tail.items():
            profile.resume(name, tail, has_tail.get(name, False))
        return profile

    def _from_format1(self, head: Head) -> Profile:
        """Or a new user, who has no parts and no tail."""
        blobs = Blobs(0, self._blob_reader())
        if head.parts:
            profile = format1.migrate(
                self.name, self._config, self._snapshot(), head.forgotten, blobs
            )
        else:
            profile = Profile(self.name, self._config, None, blobs)
        profile.forgotten = 0.0  # That format let earlier events in, if they arrived later.
        for name, tail in head.tail.items():
            for entry in decoded(tail):
                profile.add(entry.event(self.name, name))
        profile.forgotten = head.forgotten
        return profile

    def _snapshot(self) -> bytes:
        whole = self._fetched = self._fetched or self._read(part_key(self.key, 0)) or b""
        while whole and len(whole) % PART_BYTES == 0:
            if not (part := self._read(part_key(self.key, len(whole) // PART_BYTES))):
                break
            whole += part
        return whole

    def _blob_reader(self) -> Callable[[int], bytes | None]:
        read, key = self._read, self.key  # Not `self`, which would make a cycle.
        return lambda number: read(blob_key(key, number))

    def _fold(self, changes: Changes) -> bool:
        """Make a snapshot without opening the user, if that can be done."""
        kept, tails = stored.unpack(self._snapshot()), decode_head(self.packed_head).tail
        earlier = sum(each.unentered[0] for each in kept.domains.values() if each.unentered)
        if earlier + sum(count for count, _ in tails.values()) > _MOST_UNENTERED:
            return False
        domains = [each for name in tails if (each := self.plain(name)) and each.has_tail(self)]
        if len(domains) < len(tails):
            return False
        for each in domains:
            kept.domains[each.name] = each.folded(kept.domains[each.name], tails[each.name])
        self._replace_snapshot(stored.sealed(kept), changes)
        return True

    def _save_snapshot(self, profile: Profile, changes: Changes) -> None:
        for domain in profile.domains.values():
            domain.journal.mark()
        self._replace_snapshot(stored.pack(profile) if profile.domains else b"", changes)
        for number, blob in profile.blobs.take_changes().items():
            changes[blob_key(self.key, number)] = blob

    def _replace_snapshot(self, whole: bytes, changes: Changes) -> None:
        starts = range(0, len(whole), PART_BYTES)
        for number, start in enumerate(starts):
            changes[part_key(self.key, number)] = whole[start : start + PART_BYTES]
        with self.changing_head() as head:
            for number in range(len(starts), head.parts):
                changes[part_key(self.key, number)] = None
            head.parts, head.tail, head.shortcuts, head.rewritten = len(starts), {}, {}, 0
        self._fetched = None
