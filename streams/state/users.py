"""The users of one partition: a bounded cache over the table.

A user is stored as a head and a snapshot. The snapshot is the whole profile, and is rewritten only
now and then. The head holds the tail of events since, which a load learns again. Keys hold a hash
of the user id, so that a tombstone does not name whom it erased.
"""

from collections import OrderedDict
from contextlib import suppress
from hashlib import blake2b
from itertools import count, takewhile

import msgspec

from nextpick.models.config import ModelConfig
from nextpick.models.user import snapshot
from nextpick.models.user.profile import Profile
from nextpick.schemas.errors import Refusal
from nextpick.schemas.events import Event
from nextpick.schemas.records import Direction
from nextpick.streams.monitoring.accuracy import Shown
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.store import Changes, Store

TAIL = 8
_PART_BYTES = 900_000  # A snapshot is cut to fit Kafka's records.
_HEADS, _SNAPSHOTS = b"h", b"s"


class Stamps(msgspec.Struct, array_like=True):
    """The start of a head. Both are Kafka timestamps, in milliseconds; 0 is never."""

    active: int = 0
    forgotten: int = 0


class StoredEvent(msgspec.Struct, array_like=True, gc=False):
    """An event in a tail. Fields are stored by position, so a new one goes last."""

    user: str
    domain: str
    time: float
    offset: int | None
    latitude: float | None
    longitude: float | None
    wifi: str | None
    cell: str | None
    id: str | None
    item: str
    direction: Direction | None
    duration: float | None
    context: dict[str, str] | None = None


class Head(Stamps):
    parts: int = 0
    tail: list[StoredEvent] = []
    shown: dict[str, Shown] = {}  # By domain.


_encode = msgspec.msgpack.Encoder().encode
_decode_head = msgspec.msgpack.Decoder(Head).decode
_decode_stamps = msgspec.msgpack.Decoder(Stamps).decode


class User:
    __slots__ = ("head", "key", "outdated", "profile")

    def __init__(self, key: bytes, profile: Profile, head: Head) -> None:
        self.key = key
        self.profile = profile
        self.head = head
        self.outdated = False  # Whether the snapshot and the tail no longer add up to the profile.

    def learned(self, event: Event) -> None:
        if len(self.head.tail) < TAIL:
            self.head.tail.append(StoredEvent(**msgspec.structs.asdict(event)))
        else:
            self.outdated = True


class Users:
    """Changes wait here until a checkpoint takes them, and stay readable until it has ended."""

    def __init__(self, store: Store, config: ModelConfig, capacity: int, metrics: Metrics) -> None:
        self.cached: OrderedDict[str, User] = OrderedDict()
        self._store = store
        self._config = config
        self._capacity = capacity
        self._metrics = metrics
        self._changed: dict[bytes, User] = {}
        self._waiting: dict[bytes, bytes | None] = {}
        self._in_flight: Changes = {}
        self._sweep_from = _HEADS

    def get(self, name: str) -> User:
        """A new user is kept only once passed to `changed`. Raises `Refusal` if unreadable."""
        if user := self.cached.get(name):
            self._metrics.cache_hits += 1
            self.cached.move_to_end(name)
            return user
        self._metrics.cache_misses += 1
        key = user_key(name)
        stored = self._read(head_key(key))
        if stored is None:
            return User(key, Profile(name, self._config), Head())
        user = self._load(name, key, stored)
        self._cache(user)
        return user

    def changed(self, user: User, arrival: int) -> None:
        if arrival > user.head.active:
            user.head.active = arrival
        if user.key not in self._changed:
            self._changed[user.key] = user
            self._cache(user)

    def forget(self, name: str, arrival: int) -> list[str]:
        """Erase a user, readable or not, but for the time. Returns the domains they had."""
        try:
            user = self.get(name)
            domains, arrival = list(user.profile.domains), max(arrival, user.head.forgotten)
        except Refusal:
            domains = []
        self.cached.pop(name, None)
        self._erase(user_key(name))
        self._waiting[head_key(user_key(name))] = _encode(Head(forgotten=arrival))
        return domains

    def take_changes(self) -> Changes:
        for user in self._changed.values():
            self._save(user)
        self._changed.clear()
        self._in_flight, self._waiting = self._waiting, {}
        return self._in_flight

    def changes_stored(self) -> None:
        self._in_flight = {}

    def sweep(self, idle_before: float, forgotten_before: float, limit: int) -> bool:
        """Look at the next `limit` users, and erase the expired. True at the end of a pass."""
        heads = self._store.scan(self._sweep_from, _HEADS + b"\xff" * 17, limit)
        self._sweep_from = heads[-1][0] + b"\0" if len(heads) == limit else _HEADS
        expired = set()
        for stored_key, stored in heads:
            key = stored_key.removeprefix(_HEADS)
            if key in self._changed or stored_key in self._waiting:
                continue
            with suppress(msgspec.DecodeError):
                stamps = _decode_stamps(stored)
                is_idle = stamps.active < idle_before or not stamps.active
                if is_idle and (not stamps.forgotten or stamps.forgotten < forgotten_before):
                    self._erase(key)
                    self._waiting[stored_key] = None
                    self._metrics.users_expired += stamps.active > 0
                    expired.add(key)
        if expired:
            self.cached = OrderedDict(
                (n, u) for n, u in self.cached.items() if u.key not in expired
            )
        return len(heads) < limit

    def _cache(self, user: User) -> None:
        self.cached[user.profile.user] = user
        if len(self.cached) > self._capacity:
            _, evicted = self.cached.popitem(last=False)
            if self._changed.pop(evicted.key, None):
                self._save(evicted)

    def _read(self, key: bytes) -> bytes | None:
        if key in self._waiting:
            return self._waiting[key]
        if key in self._in_flight:
            return self._in_flight[key]
        return self._store.get(key)

    def _load(self, name: str, key: bytes, stored: bytes) -> User:
        try:
            head = _decode_head(stored)
        except ValueError:
            raise snapshot.unreadable() from None
        if head.parts:
            parts = (self._read(part_key(key, number)) or b"" for number in range(head.parts))
            profile = snapshot.load(name, self._config, b"".join(parts))
        else:
            profile = Profile(name, self._config)
        for event in head.tail:
            profile.learn(Event(**msgspec.structs.asdict(event)))
        return User(key, profile, head)

    def _save(self, user: User) -> None:
        head = user.head
        if user.outdated:
            whole = snapshot.dump(user.profile)
            starts = range(0, len(whole), _PART_BYTES)
            for number, start in enumerate(starts):
                self._waiting[part_key(user.key, number)] = whole[start : start + _PART_BYTES]
            for number in range(len(starts), head.parts):
                self._waiting[part_key(user.key, number)] = None
            head.parts, head.tail, user.outdated = len(starts), [], False
        self._waiting[head_key(user.key)] = _encode(head)

    def _erase(self, key: bytes) -> None:
        """Drop the snapshot. Its first part always gets a tombstone, so that stores scrub."""
        self._changed.pop(key, None)
        later = takewhile(self._read, (part_key(key, number) for number in count(1)))
        self._waiting.update(dict.fromkeys([part_key(key, 0), *later]))


def user_key(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=16).digest()


def head_key(key: bytes) -> bytes:
    return _HEADS + key


def part_key(key: bytes, number: int) -> bytes:
    return _SNAPSHOTS + key + number.to_bytes(2)
