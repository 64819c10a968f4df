"""A private RocksDB in the temporary folder, for what need not fit in memory."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextpick.schemas.errors import NextpickError
from nextpick.streams.state.store import Store, StoreFailure

Record = tuple[bytes, bytes]

_PAGE = 128


@contextmanager
def scratch() -> Iterator[Store]:
    with TemporaryDirectory(prefix="nextpick-") as folder:
        try:
            with closing(Store(Path(folder))) as store:
                yield store
        except StoreFailure as failure:
            raise NextpickError(
                f"cannot work in a temporary folder ({failure}): free space, or set TMPDIR"
            ) from None


def records_under(store: Store, prefix: bytes) -> Iterator[Record]:
    """In the order of their keys, which lose the prefix."""
    start = prefix
    while page := store.scan(start, prefix + b"\xff" * 256, _PAGE):
        yield from ((key[len(prefix) :], value) for key, value in page)
        start = page[-1][0] + b"\0"
