"""A user in memory: how one is loaded from the stored values, and what must be stored again."""

from collections.abc import Callable
from contextlib import suppress

from nextpick.models.config import ModelConfig, Running
from nextpick.models.plain import stored
from nextpick.models.plain.domain import PlainDomain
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
_MOST_REWRITTEN = 11_000
TAIL = 7  # or once it has more events than this that a load would have to learn again.

Read = Callable[[bytes], bytes | None]
Changes = dict[bytes, bytes | None]


class User:
    """Usual events go to its plain domains, until it is opened as a `profile`.

    Stored values are read when they are needed, which raises `Refusal` if they are damaged. An
    empty `head` makes a new user.
    """

    __slots__ = (
        "_config", "_plain", "_profile", "_read", "_stored", "head", "is_asked", "key", "name",
        "open_events", "sampled",
    )  # fmt: skip

    def __init__(self, name: str, key: bytes, head: Head, config: ModelConfig, read: Read) -> None:
        self.name, self.key, self.head, self._config, self._read = name, key, head, config, read
        self.sampled = config.samples(name)
        self.is_asked = False  # Whether a request has come since the last snapshot.
        self.open_events = 0  # Single events that the profile has taken since it was saved.
        self._stored: stored.Stored | None = None
        self._plain: dict[str, PlainDomain] = {}
        self._profile: Profile | None = None

    @property
    def is_open(self) -> bool:
        return self._profile is not None

    @property
    def profile(self) -> Profile:
        if self._profile is None:
            self._note_plain()
            try:
                profile = self._from_format1() if self.head.placement is None else self._opened()
            finally:
                self._stored, self._plain = None, {}
            if profile.is_due:
                profile.settle()
                self.head.shown.clear()
            self._profile = profile
        return self._profile

    def fetch(self) -> None:
        """Read the snapshot, if there is one."""
        if self.head.parts and self.head.placement is not None:
            self._stored = stored.unpack(self._snapshot())

    def plain(self, name: str) -> PlainDomain | None:
        """The domain, if usual events can go to it."""
        if (domain := self._plain.get(name)) or self._profile:
            return domain
        domains = self._stored.domains if self._stored else {}
        if name in domains and (domain := self._inflated(name, domains[name])):
            # Another's rebuild comes first, as that counts the user anew.
            is_current = len(domains) == 1 or all(map(self._running, domains, domains.values()))
            if is_current and domain.count == self.head.tail.get(name, (0,))[0]:
                self._plain[name] = domain
                return domain
            self._stored = None  # Its block is spent, so opening reads it again.
        return None

    def save(self, changes: Changes, logged: Changes) -> None:
        """Put all that RocksDB gets in `changes`, and the changelog's own head in `logged`."""
        head, profile, is_due = self.head, self._profile, False
        self._note_plain()
        if profile:
            tails = profile.tails()
            changed = [name for name, tail in tails.items() if tail != head.tail.get(name)]
            head.shortcuts = {n: each for n, each in head.shortcuts.items() if n not in changed}
            slow = sum(tail[0] for name, tail in tails.items() if name not in head.shortcuts)
            head.tail, is_due = tails, profile.blobs.touched or slow > TAIL
            head.forgotten, head.user = profile.forgotten, self.name if profile.domains else ""
        for _, entries in head.tail.values():
            head.rewritten += len(entries)
        if is_due or head.rewritten > _MOST_REWRITTEN:
            with suppress(Refusal):  # The tail stays, and an event will find the damage.
                self._save_snapshot(self.profile, changes)
        if head.placement is None:
            head.placement = placement_of(self.name)
        key, shortcuts, head.shortcuts = HEAD + self.key, head.shortcuts, {}
        changes[key] = logged[key] = encode_head(head)
        if shortcuts:
            head.shortcuts = shortcuts
            changes[key] = encode_head(head)

    def close(self) -> None:
        """After `save`, and while nobody has the profile: drop it, if usual events are to come."""
        profile = self._profile
        if profile and self.head.parts and not self.head.tail:
            if not self.is_asked and stored.is_plain(profile):
                with suppress(Refusal):
                    self.fetch()
                    self._profile = None
            self.is_asked = False
        self.open_events = 0

    def _note_plain(self) -> None:
        for name, domain in self._plain.items():
            if domain.count:
                self.head.tail[name] = domain.tail()
                self.head.shortcuts[name] = domain.shortcut()

    def _running(self, name: str, kept: stored.StoredDomain) -> Running | None:
        """None if other models made what is stored."""
        running = self._config.running(name, self.sampled, self.name)
        return running if running.signature == kept.signature else None

    def _inflated(self, name: str, kept: stored.StoredDomain) -> PlainDomain | None:
        if not (kept.block and (running := self._running(name, kept))):
            return None
        domain = PlainDomain(name, kept, running, self._config)
        if tail := self.head.tail.get(name):
            domain.resume(tail, self.head.shortcuts.get(name))
        return domain

    def _opened(self) -> Profile:
        if not self._stored:
            self.fetch()
        kept, learned = self._stored, {}
        state = snapshot.unpack(kept.rest) if kept else ProfileState()
        for name, each in kept.domains.items() if kept else ():
            if domain := self._plain.get(name) or self._inflated(name, each):
                domain.fill(state.domains[name])
                learned[name] = domain.count
        blobs = Blobs(state.blobs, self._blob_reader())
        profile = Profile(self.name, self._config, state, blobs, self.head.forgotten)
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
        if self.head.parts == 1:
            return self._read(part_key(self.key, 0)) or b""
        parts = range(self.head.parts)
        return b"".join([self._read(part_key(self.key, number)) or b"" for number in parts])

    def _blob_reader(self) -> Callable[[int], bytes | None]:
        read, key = self._read, self.key  # Not `self`, which would make a cycle.
        return lambda number: read(blob_key(key, number))

    def _save_snapshot(self, profile: Profile, changes: Changes) -> None:
        head, key = self.head, self.key
        for domain in profile.domains.values():
            domain.journal.mark()
        whole = stored.pack(profile) if profile.domains else b""
        starts = range(0, len(whole), PART_BYTES)
        for number, start in enumerate(starts):
            changes[part_key(key, number)] = whole[start : start + PART_BYTES]
        for number in range(len(starts), head.parts):
            changes[part_key(key, number)] = None
        for number, blob in profile.blobs.take_changes().items():
            changes[blob_key(key, number)] = blob
        head.parts, head.tail, head.shortcuts, head.rewritten = len(starts), {}, {}, 0
