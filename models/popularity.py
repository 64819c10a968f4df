"""What a group of users, such as a partition, have taken up: for those who have used little yet.

Each user counts with their first few items, the earlier the more. Counts are whole numbers, so
they are the same in any order, and a user comes out exactly. They live in a table, and only the
leading items are held in memory. An item's name is stored with its count only once two users
have it, and is given out only once `min_users` do.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from heapq import nsmallest
from itertools import islice
from typing import Protocol

from msgspec import Struct, msgpack

FIRST_ITEMS = 32
LEADERS = 1024

# A key is one of these, then the user's key, or else a hash of the domain and the item.
TAKEN_UP, NAMED, UNNAMED = b"t", b"n", b"u"

_WEIGHTS = [round(1000 * 0.9**place) for place in range(FIRST_ITEMS)]
_NAMED_FROM = 2

TakenUp = Mapping[str, list[str]]  # By domain, a user's first items in order. "" is a gap.
_Rank = tuple[int, str]  # Minus the weight, and the name.


class Records(Protocol):
    def get(self, key: bytes, /) -> bytes | None: ...

    def put(self, key: bytes, value: bytes | None, /) -> None:
        """None deletes the key."""

    def under(self, prefix: bytes, /) -> Iterable[bytes]:
        """The values whose keys start so."""


class MemoryRecords(dict[bytes, bytes]):
    def put(self, key: bytes, value: bytes | None) -> None:
        if value is None:
            self.pop(key, None)
        else:
            self[key] = value

    def under(self, prefix: bytes) -> Iterable[bytes]:
        return (value for key, value in self.items() if key.startswith(prefix))


class _Count(Struct, array_like=True, gc=False):
    """Of an item. That of the item "" is the domain's total, and its `users` are its items."""

    users: int = 0
    weight: int = 0
    name: str = ""


_encode = msgpack.Encoder(order="deterministic").encode
_decode_count = msgpack.Decoder(_Count).decode
decode_taken_up = msgpack.Decoder(dict[str, list[str]]).decode


class _Leaders:
    """A cache of every shared item that ranks before `bound`, or of all if there is no bound."""

    def __init__(self, ranks: Iterable[_Rank]) -> None:
        self.ranks = nsmallest(2 * LEADERS + 1, ranks)
        self.weights = {name: -negated for negated, name in self.ranks}
        self.bound: _Rank | None = None
        self._trim()

    def move(self, name: str, weight: int) -> None:
        """A weight of 0 takes the item out."""
        if old := self.weights.pop(name, 0):
            del self.ranks[bisect_left(self.ranks, (-old, name))]
        if weight and (self.bound is None or (-weight, name) < self.bound):
            insort(self.ranks, (-weight, name))
            self.weights[name] = weight
            self._trim()

    def weight(self, name: str) -> int:
        """0 unless the item is among the first `LEADERS`."""
        weight = self.weights.get(name, 0)
        return (
            weight
            if weight and (-weight, name) <= self.ranks[min(LEADERS, len(self.ranks)) - 1]
            else 0
        )

    def _trim(self) -> None:
        if len(self.ranks) > 2 * LEADERS:
            self.bound = self.ranks.pop()
            del self.weights[self.bound[1]]


class Shares:
    """How the chance that a user picks something new divides among the items they do not have."""

    def __init__(self, leaders: _Leaders, total: _Count, known: Iterable[str]) -> None:
        self._leaders, self._total, self._known = leaders, total, set(known)
        # One imagined user, whose items nobody else has, keeps a small group from seeming sure.
        self._whole = total.weight + sum(_WEIGHTS) - sum(map(leaders.weight, self._known))

    def best(self) -> Iterator[str]:
        return (name for _, name in islice(self._leaders.ranks, LEADERS) if name not in self._known)

    def of(self, name: str) -> float:
        """0 unless the item is shared."""
        return self._leaders.weight(name) / self._whole

    def of_any_other(self, asked: int) -> float:
        """The same for each of `asked` items that are not shared, so it tells of none of them."""
        weights = [-negated for negated, _ in self._leaders.ranks[:LEADERS]]
        items = max(self._total.users - len(weights) + FIRST_ITEMS, asked)
        mean = (self._total.weight + sum(_WEIGHTS) - sum(weights)) / items
        return min([mean, *weights[-1:]]) / self._whole


class Popularity:
    def __init__(self, records: Records, min_users: int) -> None:
        self._records, self._min_users = records, min_users
        self._leaders: dict[str, _Leaders] = {}

    def count(self, user: bytes, taken_up: TakenUp) -> None:
        """Count the user with these items, in place of any before. With none, they are out."""
        before, after = self._records.get(TAKEN_UP + user), _encode(taken_up) if taken_up else None
        if before != after:
            self._records.put(TAKEN_UP + user, after)
            self.replace(decode_taken_up(before) if before else {}, taken_up)

    def replace(self, before: TakenUp, after: TakenUp) -> None:
        """Change the counts alone, with no record of whose they are."""
        for domain in sorted({*before, *after}):
            old, new = (_weighed(each.get(domain, [])) for each in (before, after))
            total = self._read(_key(domain, ""))
            for name in old | new:
                if gain := new.get(name, 0) - old.get(name, 0):
                    total.users += self._add(domain, name, (name in new) - (name in old), gain)
                    total.weight += gain
            self._records.put(UNNAMED + _key(domain, ""), _encode(total) if total.users else None)

    def shares(self, domain: str, known: Iterable[str]) -> Shares:
        """For a user who has the `known` items."""
        leaders = self._leaders.get(domain)
        if leaders is None or (leaders.bound and len(leaders.ranks) < LEADERS):
            counts = map(_decode_count, self._records.under(NAMED + _hash(domain)))
            ranks = ((-each.weight, each.name) for each in counts if each.users >= self._min_users)
            leaders = self._leaders[domain] = _Leaders(ranks)
        return Shares(leaders, self._read(_key(domain, "")), known)

    def _add(self, domain: str, name: str, users: int, weight: int) -> int:
        """Returns the change in the number of items."""
        key = _key(domain, name)
        count = self._read(key)
        had, was_named = count.users > 0, count.users >= _NAMED_FROM
        count.users, count.weight = count.users + users, count.weight + weight
        is_named = count.users >= _NAMED_FROM
        count.name = name if is_named else ""
        if had and was_named != is_named:
            self._records.put((NAMED if was_named else UNNAMED) + key, None)
        self._records.put(
            (NAMED if is_named else UNNAMED) + key, _encode(count) if count.users else None
        )
        if leaders := self._leaders.get(domain):
            leaders.move(name, count.weight if count.users >= self._min_users else 0)
        return (count.users > 0) - had

    def _read(self, key: bytes) -> _Count:
        stored = self._records.get(NAMED + key) or self._records.get(UNNAMED + key)
        return _decode_count(stored) if stored else _Count()


def _weighed(names: list[str]) -> dict[str, int]:
    return {name: weight for name, weight in zip(names, _WEIGHTS, strict=False) if name}


def _key(domain: str, name: str) -> bytes:
    return _hash(domain) + _hash(name)


def _hash(text: str) -> bytes:
    """No one can make up a name that counts for another."""
    return blake2b(text.encode(), digest_size=16).digest()
