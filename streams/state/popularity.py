"""A partition's popularity counts, as records of its table."""

from collections.abc import Callable, Iterator

from nextpick.streams.state.store import Changes, Store

_PAGE = 4096


class TableRecords:
    """`pending` gives the changes of the checkpoint in flight, and then those that wait."""

    def __init__(
        self,
        store: Store,
        read: Callable[[bytes], bytes | None],
        pending: Callable[[], tuple[Changes, dict[bytes, bytes | None]]],
    ) -> None:
        self._store, self.get, self._pending = store, read, pending

    def put(self, key: bytes, value: bytes | None) -> None:
        self._pending()[1][key] = value

    def under(self, prefix: bytes) -> Iterator[bytes]:
        newer = {k: v for each in self._pending() for k, v in each.items() if k.startswith(prefix)}
        yield from filter(None, newer.values())
        start = prefix
        while page := self._store.scan(start, prefix + b"\xff" * 17, _PAGE):
            yield from (value for key, value in page if key not in newer)
            start = page[-1][0] + b"\0"
