"""The users of one partition: a bounded cache over the table."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nextpick.models.config import ModelConfig
from nextpick.models.popularity import Popularity
from nextpick.schemas.errors import Refusal
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.layout import (
    BLOB,
    HEAD,
    SNAPSHOT,
    Head,
    decode_head,
    encode_head,
    user_key,
)
from nextpick.streams.state.popularity import TableRecords
from nextpick.streams.state.store import Changes, Store
from nextpick.streams.state.user import User


class Users:
    """Changes wait here until a checkpoint takes them, and stay readable until it has ended."""

    def __init__(self, store: Store, config: ModelConfig, capacity: int, metrics: Metrics) -> None:
        self.cached: OrderedDict[str, User] = OrderedDict()
        self.capacity = capacity
        self.has_erased = False  # Whether the changes erase something that files must not keep.
        self._store = store
        self._config = config
        self._metrics = metrics
        self._held: list[User] = []
        self._changed: dict[bytes, User] = {}
        self._waiting: dict[bytes, bytes | None] = {}
        self._in_flight: Changes = {}
        self._sweep_from = HEAD
        records = TableRecords(store, self._read, lambda: (self._in_flight, self._waiting))
        self.popularity = Popularity(records, config.popular_min_users)

    def find(self, name: str) -> User | None:
        """The stored user, if there is one. Raises `Refusal` if they are unreadable."""
        if user := self.cached.get(name):
            self._metrics.cache_hits += 1
            self.cached.move_to_end(name)
            return user
        self._metrics.cache_misses += 1
        if self._held and (held := [each for each in self._held if each.profile.user == name]):
            return held[0]
        key = user_key(name)
        if stored := self._read(HEAD + key):
            user = User(name, key, decode_head(stored), self._config, self._read)
            self._cache(user)
        return user

    def get(self, name: str) -> User:
        """A new user is kept only once passed to `changed`."""
        return self.find(name) or self.new(name)

    def new(self, name: str) -> User:
        return User(name, user_key(name), Head(), self._config, self._read)

    def changed(self, user: User, arrival: float) -> None:
        if arrival > user.head.active:
            user.head.active = arrival
        if user.profile.is_uncounted:
            self.popularity.count(user.key, user.profile.taken_up())
        if user.key not in self._changed:
            self._changed[user.key] = user
            self._cache(user)

    @contextmanager
    def holding(self, user: User) -> Iterator[None]:
        """For work that lets others run meanwhile: they get this very object."""
        self._held.append(user)
        try:
            yield
        finally:
            self._held.remove(user)

    def erase(self, name: str) -> None:
        """Delete all of a user without reading it, even the time of a `forget`."""
        self.cached.pop(name, None)
        self._erase(user_key(name))

    def saving(self) -> Iterator[None]:
        """Do most of the work of `take_changes` beforehand, a few users at each step."""
        for count, key in enumerate(list(self._changed), 1):
            if user := self._changed.pop(key, None):
                user.save(self._waiting)
            if count % 24 == 0:
                yield

    def take_changes(self) -> Changes:
        for user in self._changed.values():
            user.save(self._waiting)
        self._changed.clear()
        self._in_flight, self._waiting, self.has_erased = self._waiting, {}, False
        return self._in_flight

    def changes_stored(self) -> None:
        self._in_flight = {}

    def sweep(self, idle_before: float, limit: int) -> bool:
        """Look at the next `limit` users, and erase the idle ones. True at the end of a pass."""
        heads = self._store.scan(self._sweep_from, HEAD + b"\xff" * 17, limit)
        self._sweep_from = heads[-1][0] + b"\0" if len(heads) == limit else HEAD
        expired, in_use = set(), {*self._changed, *(user.key for user in self._held)}
        for stored_key, stored in heads:
            key = stored_key.removeprefix(HEAD)
            if key in in_use or self._read(stored_key) != stored:
                continue
            with suppress(Refusal):
                head = decode_head(stored)
                if head.active < idle_before and head.holds_data:
                    self._erase(key)
                    if head.forgotten:
                        remains = Head(forgotten=head.forgotten, placement=head.placement)
                        self._waiting[stored_key] = encode_head(remains)
                    self._metrics.expired_users += 1
                    expired.add(key)
        for name in [name for name, user in self.cached.items() if user.key in expired]:
            del self.cached[name]
        return len(heads) < limit

    def _cache(self, user: User) -> None:
        self.cached[user.profile.user] = user
        while len(self.cached) > self.capacity:
            _, evicted = self.cached.popitem(last=False)
            if self._changed.pop(evicted.key, None):
                evicted.save(self._waiting)

    def _read(self, key: bytes) -> bytes | None:
        if key in self._waiting:
            return self._waiting[key]
        if key in self._in_flight:
            return self._in_flight[key]
        return self._store.get(key)

    def _erase(self, key: bytes) -> None:
        self._changed.pop(key, None)
        self.popularity.count(key, {})
        self._waiting[HEAD + key], self.has_erased = None, True
        for kind in (SNAPSHOT, BLOB):
            stored = self._store.scan(kind + key, kind + key + b"\xff" * 5, 2**31)
            self._waiting.update(dict.fromkeys(dict(stored)))
