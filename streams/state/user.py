"""A user in memory: how one is loaded from the stored values, and what must be stored again."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from nextpick.models.config import ModelConfig
from nextpick.models.plain import stored
from nextpick.models.plain.domain import SNAPSHOT_DUE, PlainDomain
from nextpick.models.plain.shortcut import Shortcut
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
    """Usual events go to its plain domains, until it is opened as a `profile`.

    Stored values are read when they are needed, which raises `Refusal` if they are damaged. An
    empty `head` makes a new user.
    """

    name: str
    key: bytes
    head: Head
    sampled: bool
    _config: ModelConfig
    _read: Read
    _fetched: stored.Stored | None = None  # The snapshot, if it was read ahead.
    _plain: dict[str, PlainDomain] = {}
    _profile: Profile | None = None
    is_asked: bool = False  # Whether a request has come since the last snapshot.
    open_events: int = 0  # Single events that the profile has taken since it was saved.

    @property
    def is_open(self) -> bool:
        return self._profile is not None

    @property
    def profile(self) -> Profile:
        if self._profile is None:
            try:
                profile = self._from_format1() if self.head.placement is None else self._opened()
            finally:
                self._plain = {}
            if profile.is_due:
                profile.settle()
                self.head.shown.clear()
            self._profile = profile
        return self._profile

    def plain(self, name: str) -> PlainDomain | None:
        """The domain, if usual events can go to it."""
        if (domain := self._plain.get(name)) or self._profile:
            return domain
        try:
            kept = self._stored()
        except Refusal:  # Opening it will say so.
            return None
        domains = kept.domains if kept else {}
        # Another's rebuild comes first, as that counts the user anew.
        is_current = len(domains) == 1 or all(map(self._is_current, domains, domains.values()))
        if not (is_current and name in domains and (domain := self._domain(name, domains[name]))):
            self._fetched = kept
        elif domain.shortcut.count or name not in self.head.tail or domain.catch_up():
            self._plain[name] = domain
            return domain
        return None

    def save(self, changes: Changes, logged: Changes) -> None:
        """Put all that RocksDB gets in `changes`, and the changelog's own head in `logged`."""
        head, profile = self.head, self._profile
        if profile:
            self._note(profile)
        for _, entries in head.tail.values():
            head.rewritten += len(entries)
        if head.rewritten > _MOST_REWRITTEN:
            with suppress(Refusal):  # The tail stays, and an event will find the damage.
                if profile or not self._fold(changes):
                    self._save_snapshot(self.profile, changes)
        if head.placement is None:
            head.placement = placement_of(self.name)
        key = HEAD + self.key
        logged[key], changes[key] = encode_head(head)

    def close(self) -> None:
        """After `save`, and while nobody has the profile: drop it, if usual events are to come."""
        profile = self._profile
        if profile and self.head.parts and not self.head.tail:
            if not self.is_asked and stored.is_plain(profile):
                self._profile = None
            self.is_asked = False
        self.open_events = 0

    def _note(self, profile: Profile) -> None:
        """Bring the head up to date."""
        head, tails = self.head, profile.tails()
        changed = [name for name, tail in tails.items() if tail != head.tail.get(name)]
        head.shortcuts = {n: each for n, each in head.shortcuts.items() if n not in changed}
        slow = sum(tail[0] for name, tail in tails.items() if name not in head.shortcuts)
        if profile.blobs.touched or slow > TAIL:
            head.rewritten = SNAPSHOT_DUE
        head.tail, head.forgotten = tails, profile.forgotten
        head.user = self.name if profile.domains else ""

    def _stored(self) -> stored.Stored | None:
        """The snapshot, for the caller to use up."""
        kept, self._fetched = self._fetched, None
        if kept or not self.head.parts or self.head.placement is None:
            return kept
        return stored.unpack(self._snapshot())

    def _is_current(self, name: str, kept: stored.StoredDomain) -> bool:
        return self._config.running(name, self.sampled, self.name).signature == kept.signature

    def _domain(self, name: str, kept: stored.StoredDomain) -> PlainDomain | None:
        """None unless it is plain, and today's models made it."""
        running = self._config.running(name, self.sampled, self.name)
        if not kept.block or running.signature != kept.signature:
            return None
        head = self.head
        shortcut = head.rewritten < SNAPSHOT_DUE and head.shortcuts.get(name)
        return PlainDomain(name, running, self._config, kept, head, shortcut or Shortcut())

    def _opened(self) -> Profile:
        kept, learned, unentered = self._stored(), {}, {}
        state = snapshot.unpack(kept.rest) if kept else ProfileState()
        for name, each in kept.domains.items() if kept else ():
            count, entries = each.unentered or (0, b"")
            unentered[name] = count, bytes(entries)
            if domain := self._plain.get(name) or self._domain(name, each):
                if name in self.head.tail and not domain.shortcut.count:
                    domain.catch_up()
                domain.fill(state.domains[name])
                learned[name] = domain.shortcut.count
        blobs = Blobs(state.blobs, self._blob_reader())
        profile = Profile(self.name, self._config, state, blobs, self.head.forgotten)
        for name, tail in unentered.items():
            if tail[0]:
                profile.resume(name, tail, tail[0] * (name in learned))
                profile.domains[name].journal.mark()
        for name, tail in self.head.tail.items():
            profile.resume(name, tail, learned.get(name, 0))
        return profile

    def _from_format1(self) -> Profile:
        """Or a new user, who has no parts and no tail."""
        head, blobs = self.head, Blobs(0, self._blob_reader())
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
        parts = range(self.head.parts)
        return b"".join([self._read(part_key(self.key, number)) or b"" for number in parts])

    def _blob_reader(self) -> Callable[[int], bytes | None]:
        read, key = self._read, self.key  # Not `self`, which would make a cycle.
        return lambda number: read(blob_key(key, number))

    def _fold(self, changes: Changes) -> bool:
        """Make a snapshot without opening the user, if that can be done."""
        domains = [domain for name in self.head.tail if (domain := self.plain(name))]
        if len(domains) < len(self.head.tail) or not (kept := self._stored()):
            return False
        earlier = sum(each.unentered[0] for each in kept.domains.values() if each.unentered)
        if earlier + sum(domain.shortcut.count for domain in domains) > _MOST_UNENTERED:
            self._fetched = kept
            return False
        for domain in domains:
            kept.domains[domain.name] = domain.folded(kept.domains[domain.name])
        self._replace_snapshot(stored.sealed(kept), changes)
        return True

    def _save_snapshot(self, profile: Profile, changes: Changes) -> None:
        for domain in profile.domains.values():
            domain.journal.mark()
        self._replace_snapshot(stored.pack(profile) if profile.domains else b"", changes)
        for number, blob in profile.blobs.take_changes().items():
            changes[blob_key(self.key, number)] = blob

    def _replace_snapshot(self, whole: bytes, changes: Changes) -> None:
        head, starts = self.head, range(0, len(whole), PART_BYTES)
        for number, start in enumerate(starts):
            changes[part_key(self.key, number)] = whole[start : start + PART_BYTES]
        for number in range(len(starts), head.parts):
            changes[part_key(self.key, number)] = None
        head.parts, head.tail, head.shortcuts, head.rewritten = len(starts), {}, {}, 0
