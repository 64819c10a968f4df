"""What can be read: files, folders of them and tables in memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from nextpick.logs import batches, jsonrows, tables, text, xmlrows
from nextpick.logs.batches import Batch, Sift
from nextpick.logs.layouts import Layouts
from nextpick.logs.log import FileLog, Unreadable
from nextpick.logs.settings import Reading
from nextpick.schemas.errors import NextpickError


@runtime_checkable
class Table(Protocol):
    """A data frame of pandas or Polars, an Arrow table, or anything else that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Input = str | os.PathLike[str] | Table


class Part(NamedTuple):
    """One file or table. `folders` lead to a file from the folder that was named."""

    name: str
    content: Path | Table
    size: int = 0
    folders: Path = Path()


def parts(inputs: Sequence[Input]) -> list[Part]:
    found = []
    for number, given in enumerate(inputs, 1):
        if isinstance(given, Table):
            found.append(Part("the table" if len(inputs) == 1 else f"table {number}", given))
        elif not isinstance(given, str | os.PathLike):
            kind = type(given).__name__
            raise NextpickError(
                f"a log is a path, or a pandas, Polars or Arrow table, not a {kind}"
            )
        elif (path := Path(given)).is_dir():
            found += _folder(path)
        elif path.exists():
            found.append(Part(str(path), path, path.stat().st_size))
        else:
            raise NextpickError(f"{path}: there is no such file")
    return found


def _folder(top: Path) -> list[Part]:
    """As for Spark and Arrow, names that start with a dot or an underscore hold no data."""

    def fail(error: OSError) -> None:
        raise error

    found = []
    for folder, inside, files in os.walk(top, onerror=fail, followlinks=True):
        if "_delta_log" in inside or ".hoodie" in inside:
            raise NextpickError(
                f"{folder} is a Delta Lake or Hudi table, whose files also hold deleted rows: "
                "export it as plain Parquet"
            )
        inside[:] = sorted(name for name in inside if not name.startswith((".", "_")))
        for path in (Path(folder, name) for name in sorted(files) if name[0] not in "._"):
            found.append(Part(str(path), path, path.stat().st_size, path.parent.relative_to(top)))
    if not found:
        raise NextpickError(f"there is no file in the folder {top}")
    return found


def read(
    part: Part,
    reading: Reading,
    layouts: Layouts,
    log: FileLog,
    sift: Sift,
    on_read: Callable[[int], None],
) -> Iterator[Batch]:
    """The format is told from the content, since exports and pipes have all sorts of names.

    JSON objects pass through `sift`. `on_read` is told how many bytes have been read.
    """
    if not isinstance(part.content, Path):
        from nextpick.logs import arrow  # It takes as long to import as a small log to read.

        log.unit = "row"
        yield from arrow.of_table(part.content, layouts)
        return
    with part.content.open("rb") as file, closing(text.blocks(file, reading.encoding)) as blocks:
        if file.seekable() and file.peek(4).startswith(b"PAR1"):
            from nextpick.logs import arrow

            log.unit = "row"
            source = arrow.of_parquet(file, part.folders, layouts)
        else:
            source = _of_text(blocks, reading, layouts, log, sift)
        for batch in source:
            if not file.closed and file.seekable():
                on_read(file.tell())
            yield batch


def _of_text(
    blocks: Iterator[text.Block],
    reading: Reading,
    layouts: Layouts,
    log: FileLog,
    sift: Sift,
) -> Iterator[Batch]:
    first = next(blocks, None)
    if first is None or (not first.text.strip() and next(blocks, None) is None):
        return iter(())
    if not first.text.strip():
        raise Unreadable("the file starts with pages of blank space: remove it", 1)
    blocks = chain([first], blocks)
    if xmlrows.recognises(first.text):
        return batches.of_objects(xmlrows.read(blocks))
    if jsonrows.recognises(first.text) and not reading.no_header:
        return batches.of_objects(jsonrows.read(first.text, blocks, log), sift)
    return tables.read(text.lines(blocks), not reading.no_header, layouts, log)
