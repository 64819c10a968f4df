"""The backup file. docs/backup.md gives its format."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import msgspec
from msgspec import Struct
from xxhash import xxh3_128

from nextpick.models.user import snapshot
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.streams.archive.copies import Copies, Copy
from nextpick.streams.archive.scratch import Record
from nextpick.streams.state.layout import HEAD, decode_head
from nextpick.streams.state.position import Position

_KIND, _VERSION = b"nextpick backup ", b"1\n"
_CHUNK_BYTES, _FRAME_BYTES = 2**20, 2**26


class Chunk(Struct, tag=True):
    """Some of a partition's records. A user's are adjacent, the head first."""

    partition: int
    records: list[Record]


class Manifest(Struct, tag=True):
    """It ends the file. `positions` has one for each partition that a worker has served."""

    time: float
    format: int  # The latest that any partition was stored in.
    prefix: str
    partitions: int
    placed_by: int  # Another count, if partitions were added to the topics.
    topic_ids: dict[str, str]  # Of the inputs.
    positions: dict[int, Position] = {}
    users: int = 0
    erased: int = 0  # Users of whom only the time of their erasure is left.
    unplaced: int = 0  # Of both, those whose head does not say which partition they belong on.


_decode = msgspec.msgpack.Decoder(Chunk | Manifest).decode


def write(copies: Copies, prefix: str, file: IO[bytes]) -> tuple[Manifest, str]:
    """Returns the checksum too."""
    layout, checksum = copies.layout, xxh3_128()
    ids = {topic: layout.ids[topic] for topic in layout.inputs}
    manifest = Manifest(time.time(), 1, prefix, layout.partitions, copies.placed_by, ids)

    def put(data: bytes) -> None:
        checksum.update(data)
        file.write(data)

    def put_frame(content: Chunk | Manifest) -> None:
        packed = msgspec.msgpack.encode(content)
        put(len(packed).to_bytes(4))
        put(packed)

    put(_KIND + _VERSION)
    for copy in copies.read():
        if copy.position:
            manifest.positions[copy.number] = copy.position
            manifest.format = max(manifest.format, copy.format)
        chunk, size = Chunk(copy.number, []), 0
        for record in _records(copy, manifest):
            chunk.records.append(record)
            if (size := size + len(record[0]) + len(record[1])) > _CHUNK_BYTES:
                put_frame(chunk)
                chunk, size = Chunk(copy.number, []), 0
        put_frame(chunk)
    put_frame(manifest)
    file.write(checksum.digest())
    return manifest, checksum.hexdigest()


def _records(copy: Copy, manifest: Manifest) -> Iterator[Record]:
    for key, records in copy.users():
        try:
            head = decode_head(records.get(HEAD + key, b""))
            holds_data, is_placed = head.holds_data, head.user or head.placement is not None
        except Refusal:
            holds_data, is_placed = True, False
        manifest.users += holds_data
        manifest.erased += not holds_data
        manifest.unplaced += not is_placed
        yield from records.items()
    yield from copy.rest()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that gets its name once it is whole on disk."""
    target = path.resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise NextpickError(
            f"cannot write a file at {path}: name one in a folder that exists, or - for the output"
        )
    with NamedTemporaryFile(dir=target.parent, suffix=".partial", delete=False) as file:
        try:
            yield file
            file.flush()
            os.fsync(file.fileno())
            Path(file.name).replace(target)
        finally:
            Path(file.name).unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


class Backup:
    """A file that has been read to its end and found whole. Raises `NextpickError` otherwise."""

    manifest: Manifest

    def __init__(self, path: Path, on_progress: Callable[[float], None]) -> None:
        self._path, self.checksum = path, ""
        if not stat.S_ISREG(path.stat().st_mode):
            raise NextpickError(f"{path} is not a file, and must be read twice: save it first")
        for _ in self.chunks(on_progress):
            pass
        snapshot.require_known(self.manifest.format)

    def chunks(self, on_progress: Callable[[float], None]) -> Iterator[Chunk]:
        """Each pass checks the file again, at its end."""
        with self._path.open("rb") as file:
            size, checksum = os.fstat(file.fileno()).st_size, xxh3_128()

            def take(count: int) -> bytes:
                if count > _FRAME_BYTES or len(data := file.read(count)) < count:
                    raise self._damaged()
                checksum.update(data)
                return data

            self._check_start(file.peek())
            take(len(_KIND + _VERSION))
            try:
                while isinstance(content := _decode(take(int.from_bytes(take(4)))), Chunk):
                    yield content
                    on_progress(file.tell() / size)
            except (ValueError, RecursionError):
                raise self._damaged() from None
            found = checksum.hexdigest()
            if file.read(17) != checksum.digest() or self.checksum not in ("", found):
                raise self._damaged()
            self.manifest, self.checksum = content, found

    def _check_start(self, start: bytes) -> None:
        if not start.startswith(_KIND):
            raise NextpickError(
                f"{self._path} is not a file from `nextpick backup`, or its start is damaged: "
                "unpack it if it is packed, or load a log with `nextpick import`"
            )
        if start[len(_KIND) :][:1] > _VERSION[:1]:
            raise NextpickError(f"{self._path} is damaged, or from a later release: upgrade")

    def _damaged(self) -> NextpickError:
        return NextpickError(
            f"{self._path} is cut short or damaged, so none of it can be used: "
            "copy it again, or take another backup"
        )
