"""The parts of a user that the usual event does not need, each stored on its own."""

from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec
import zstandard

from nextpick.schemas.errors import Refusal

Reader = Callable[[int], bytes | None]

# Only the users who read blobs last keep them decoded, as a whole journal then takes 2 MB.
_MOST_READERS = 24
_readers: deque["Blobs"] = deque()

encode = msgspec.msgpack.Encoder().encode
compress = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress
_compress_well = zstandard.ZstdCompressor(level=3, write_checksum=True).compress
_decompress = zstandard.ZstdDecompressor().decompress


def decompress(frame: bytes | memoryview | None) -> bytes:
    try:
        return _decompress(frame or b"")
    except zstandard.ZstdError:
        raise unreadable() from None


def unreadable() -> Refusal:
    return Refusal("unreadable_state", "this user's stored state is damaged: `forget` resets it")


class Blobs:
    """Numbered values. A change stays here, as an object, until `take_changes` packs it."""

    __slots__ = ("_changed", "_read", "_seen", "count", "touched")

    def __init__(self, count: int = 0, read: Reader | None = None) -> None:
        self.count = count  # Of the numbers given out.
        self.touched = False  # Whether more has changed than replaying new events would redo.
        self._read = read
        self._seen: dict[int, Any] = {}
        self._changed: set[int] = set()

    def get(self, number: int, decoder: msgspec.msgpack.Decoder[Any]) -> Any:
        """The caller may change the value, and then must `put` it."""
        value = self._seen.get(number)
        if value is None:
            if self not in _readers:
                _readers.append(self)
                if len(_readers) > _MOST_READERS:
                    _readers.popleft()._drop_unchanged()
            value = msgspec.Raw(decompress(self._read(number) if self._read else None))
        if isinstance(value, msgspec.Raw):
            value = self._seen[number] = decoder.decode(value)
        return value

    def put(self, number: int, value: object) -> None:
        """None deletes the blob. A `Raw` is the MessagePack of the value."""
        self._seen[number], self.touched = value, True
        self._changed.add(number)

    def add(self, value: object) -> int:
        self.count += 1
        self.put(self.count, value)
        return self.count

    def packed(self, number: int) -> bytes | None:
        if number not in self._changed:
            return self._read(number) if self._read else None
        value = self._seen[number]
        return None if value is None else _compress_well(encode(value))

    def take_changes(self) -> dict[int, bytes | None]:
        """The caller stores them where `read` finds them."""
        changes = {number: self.packed(number) for number in self._changed}
        self._seen, self._changed, self.touched = {}, set(), False
        return changes

    def _drop_unchanged(self) -> None:
        self._seen = {number: self._seen[number] for number in self._changed}
