"""The users of one partition: a bounded cache over the table."""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress

from nextpick.models.config import ModelConfig
from nextpick.models.plain.stored import is_plain
from nextpick.models.popularity import Popularity
from nextpick.schemas import phones
from nextpick.schemas.errors import Refusal
from nextpick.streams.kafka.topics import placement_of
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.layout import (
    BLOB,
    HEAD,
    SNAPSHOT,
    Head,
    decode_head,
    encode_head,
    part_key,
    user_key,
)
from nextpick.streams.state.popularity import TableRecords
from nextpick.streams.state.store import Changes, Store
from nextpick.streams.state.user import User

_OPEN_EVENTS = 24  # They cost about as much more than usual ones as closing does.


class Users:
    """Changes wait here until a checkpoint takes them, and stay readable until it has ended."""

    def __init__(self, store: Store, config: ModelConfig, capacity: int, metrics: Metrics) -> None:
        self.cached: OrderedDict[str, User] = OrderedDict()
        self.capacity = capacity
        self.has_erased = False  # Whether the changes erase something that files must not keep.
        self._store = store
        self._config = config
        self._metrics = metrics
        self._missed: set[bytes] = set()  # Keys, which name nobody once they are erased.
        self._held: list[User] = []
        self._changed: dict[bytes, User] = {}
        self._waiting: dict[bytes, bytes | None] = {}
        self._in_flight: Changes = {}
        self._sweep_from = HEAD
        records = TableRecords(store, self._read, lambda: (self._in_flight, self._waiting))
        self.popularity = Popularity(records, config.popular_min_users)

    def find(self, name: str) -> User | None:
        return self.find_all([name]).get(name)

    def find_all(self, names: Collection[str]) -> dict[str, User]:
        """Those that are stored."""
        found, missing, cached = {}, [], self.cached
        for name in names:
            if user := cached.get(name):
                cached.move_to_end(name)
                found[name] = user
            elif self._held and (held := [each for each in self._held if each.name == name]):
                found[name] = held[0]
            else:
                missing.append(name)
        self._metrics.cache_hits += len(found)
        if missing:
            found |= (loaded := self._load(missing))
            self._metrics.cache_misses += len(missing)
            for user in self._admitted(list(loaded.values())):
                self._cache(user)
        return found

    def get(self, name: str) -> User:
        """A new user is kept only once passed to `changed`."""
        return self.find(name) or self.new(name)

    def new(self, name: str) -> User:
        config = self._config
        return User(name, user_key(name), config.samples(name), config, self._read)

    def changed(self, user: User, arrival: float) -> None:
        profile, head = user.profile, user.head
        head.active = max(head.active, arrival)
        if profile.is_uncounted:
            self.popularity.count(user.key, profile.taken_up())
        self.keep(user)

    def keep(self, user: User) -> None:
        """Cache a changed user until the checkpoint."""
        if user.key not in self._changed:
            self._changed[user.key] = user
            self._cache(user)

    def learned(self, users: Iterable[User]) -> None:
        """As `changed`, after a usual event for each."""
        for user in users:
            if user.name in self.cached:
                self._changed[user.key] = user
            else:
                user.save(self._waiting)

    @contextmanager
    def holding(self, *users: User) -> Iterator[None]:
        """For work that lets others run meanwhile: they get these very objects."""
        self._held += users
        try:
            yield
        finally:
            for user in users:
                self._held.remove(user)

    def erase(self, name: str) -> None:
        """Delete all of a user without reading it, even the time of a `forget`."""
        self.cached.pop(name, None)
        self._erase(user_key(name))

    def close_busy(self, users: Iterable[User]) -> None:
        """Each has taken an event as a profile. One who has many need not wait for a checkpoint."""
        for user in users:
            user.open_events += user.is_open
            if user.open_events > _OPEN_EVENTS and user.key in self._changed and not user.is_asked:
                user.open_events = 0
                # After a late event more are likely, and each would open the user again.
                is_settled = not any(each.unsettled for each in user.profile.domains.values())
                if is_settled and is_plain(user.profile):
                    self._save_and_close(self._changed.pop(user.key))

    def saving(self) -> Iterator[None]:
        """Do most of the work of `take_changes` beforehand, a user at each step."""
        for key in list(self._changed):
            if user := self._changed.pop(key, None):
                self._save_and_close(user)
            yield

    def take_changes(self) -> Changes:
        for user in self._changed.values():
            self._save_and_close(user)
        self._changed.clear()
        if self.has_erased:  # These would still hold the user's id and contacts.
            placement_of.cache_clear()
            phones.contact.cache_clear()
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

    def _load(self, names: list[str]) -> dict[str, User]:
        keys, config, read = list(map(user_key, names)), self._config, self._read
        heads = self._read_all([HEAD + key for key in keys])
        snapshots = self._read_all([part_key(key, 0) for key in keys])
        return {
            name: User(name, key, config.samples(name), config, read, head, snapshot)
            for name, key, head, snapshot in zip(names, keys, heads, snapshots, strict=True)
            if head
        }

    def _admitted(self, users: list[User]) -> list[User]:
        """A full cache takes only a user who has been missed lately.

        Most are not seen again before they would leave it, and only make all memory cold.
        """
        room = max(self.capacity - len(self.cached), 0)
        again = [user for user in users[room:] if user.key in self._missed]
        if len(self._missed) >= self.capacity:
            self._missed.clear()
        self._missed.update([user.key for user in users[room:]])
        return users[:room] + again

    def _save_and_close(self, user: User) -> None:
        user.save(self._waiting)
        if user.is_open and user not in self._held:
            user.close()

    def _cache(self, user: User) -> None:
        self.cached[user.name] = user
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

    def _read_all(self, keys: list[bytes]) -> list[bytes | None]:
        stored = self._store.get_all(keys)
        return list(map(self._waiting.get, keys, map(self._in_flight.get, keys, stored)))

    def _erase(self, key: bytes) -> None:
        self._changed.pop(key, None)
        self.popularity.count(key, {})
        self._waiting[HEAD + key], self.has_erased = None, True
        for kind in (SNAPSHOT, BLOB):
            stored = self._store.scan(kind + key, kind + key + b"\xff" * 5, 2**31)
            self._waiting.update(dict.fromkeys(dict(stored)))
