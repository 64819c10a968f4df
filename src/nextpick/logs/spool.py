"""What must wait for the rest of a file waits on disk, so that memory stays bounded."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """The file has no name, so nobody else can read it, and it goes when the process does."""

    def __init__(self, memory: int = 4 * 2**20) -> None:
        self._file: IO[bytes] = SpooledTemporaryFile(memory)  # noqa: SIM115
        self._count = 0

    def __del__(self) -> None:
        self._file.close()

    def add(self, value: T) -> None:
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        self._count += 1

    def drain(self) -> Iterator[T]:
        """All that was added, in order. It is then empty."""
        self._file.seek(0)
        while self._count:
            self._count -= 1
            yield pickle.load(self._file)
        self._file.seek(0)
