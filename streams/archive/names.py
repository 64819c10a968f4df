"""Format 1 kept only a hash of a user's id. A list of ids gives such users their names back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from nextpick.schemas.errors import NextpickError
from nextpick.schemas.normaliser import user_id
from nextpick.streams.archive.scratch import scratch
from nextpick.streams.state.layout import user_key

Names = Callable[[bytes], str]  # From a user's key to their id, or to "".


def spellings(name: str) -> list[str]:
    """Those that format 1 may have stored a user under, after the one that is used now."""
    return list(dict.fromkeys([user_id(name), name, normalize("NFD", user_id(name))]))


@contextmanager
def names_in(path: Path | None) -> Iterator[Names]:
    """The file has one id a line."""
    if not path:
        yield lambda _: ""
        return
    with scratch() as store, path.open(encoding="utf-8-sig") as lines:
        try:
            while some := [line.rstrip("\n") for line in islice(lines, 10_000)]:
                store.write({user_key(s): s.encode() for name in some for s in spellings(name)})
        except UnicodeDecodeError:
            raise NextpickError(f"{path} is not UTF-8 text with one user id a line") from None
        yield lambda key: (store.get(key) or b"").decode()
