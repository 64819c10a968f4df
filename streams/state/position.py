"""How far a partition's state has got. It is the last record of every checkpoint."""

import msgspec

from nextpick.models.user import snapshot
from nextpick.schemas.errors import NextpickError
from nextpick.streams.state.store import Mark

POSITION = b"position"  # Its key.
_RESTORING = "restoring"


def unfinished(restore: str) -> bytes:
    """What stands in for the position while a backup is being restored."""
    return msgspec.json.encode({"format": snapshot.FORMAT, _RESTORING: restore})


class Position(msgspec.Struct):
    """The dictionaries are keyed by input topic."""

    format: int
    lineage: str  # Tells this changelog from an earlier one of the same name.
    erasures: int = 0  # Tombstones ever written.
    offsets: dict[str, int] = {}  # Of the next record to take.
    topic_ids: dict[str, str] = {}
    forwarded: dict[str, int] = {}  # The last offset taken, by "topic:source partition".
    scrubs: int = 0  # Checkpoints that erased something which RocksDB's files must not keep.
    had_format1: bool = False
    restored: str = ""  # The checksum of the backup that this changelog began with.

    @classmethod
    def decode(cls, value: bytes) -> "Position":
        try:
            fields = msgspec.json.decode(value)
            snapshot.require_known(fields["format"])
            if _RESTORING in fields:
                raise NextpickError(
                    "`nextpick restore` has not finished writing this prefix: wait for it, or run "
                    "it again, and then start the workers"
                )
            position = msgspec.convert(fields, cls)
        except (msgspec.DecodeError, KeyError, TypeError):
            raise NextpickError(
                "the changelog holds a position that nextpick did not write"
            ) from None
        if position.format == 1:
            position.had_format1, position.scrubs = True, 1
        position.format = snapshot.FORMAT  # Users are migrated one by one, as they are loaded.
        return position

    def mark(self, offset: int) -> Mark:
        return Mark(offset, self.lineage, self.erasures, self.scrubs)
