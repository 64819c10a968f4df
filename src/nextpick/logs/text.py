"""A file's text, a block at a time, so that no line is ever held whole before it is measured."""

import gzip
import io
import re
import tarfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from nextpick.logs.log import Unreadable
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError

LONGEST_ROW = limits.RECORD_BYTES
TOO_LONG = f"a row can have at most {LONGEST_ROW} characters"

_BLOCK = 64 * 1024
_UNDECODED = re.compile("[\udc80-\udcff]")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Block(NamedTuple):
    """Text from the start of `line`. It ends with a line, unless that one is past LONGEST_ROW."""

    line: int
    text: str


def blocks(packed: io.BufferedReader, encoding: str) -> Generator[Block, None, None]:
    """Reads once from start to end, so a pipe works too. Every line end becomes a line feed."""
    wrong_encoding = (
        f"the text is not {encoding}: name its --encoding, such as cp1252 for a CSV file from "
        "Excel or utf-16 for its Unicode text"
    )
    line = 1
    try:
        with ExitStack() as stack:
            file = stack.enter_context(_decoded(_unpacked(packed, stack), encoding))
            while text := file.read(_BLOCK) + file.readline(LONGEST_ROW + 1):
                if not text.isascii() and (found := _UNDECODED.search(text)):
                    raise Unreadable(wrong_encoding, line + text.count("\n", 0, found.start()))
                # Files joined end to end have a byte-order mark at each seam.
                yield Block(line, text.removeprefix("\ufeff").replace("\n\ufeff", "\n"))
                line += text.count("\n")
    except UnicodeError:
        raise Unreadable(wrong_encoding) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError) as error:
        raise Unreadable(f"the archive is cut short or damaged ({error}): copy it again") from None


def lines(text: Iterable[Block]) -> Iterator[str]:
    return chain.from_iterable(map(lines_of, text))


def lines_of(block: Block) -> list[str]:
    found = io.StringIO(block.text).readlines()
    if found and len(found[-1]) > LONGEST_ROW:
        raise Unreadable(TOO_LONG, block.line + len(found) - 1)
    return found


def _decoded(file: Any, encoding: str) -> io.TextIOWrapper:
    try:
        return io.TextIOWrapper(file, encoding, errors="surrogateescape")
    except LookupError:
        raise NextpickError(f"unknown encoding {encoding!r}: use a name like cp1252") from None


def _unpacked(file: Any, stack: ExitStack) -> Any:
    if file.peek(2).startswith(b"\x1f\x8b"):
        file = stack.enter_context(gzip.GzipFile(fileobj=file))
    start = file.peek(512)
    if start.startswith(_WORKBOOKS):
        raise Unreadable("this is a workbook or a zip archive: save it as CSV, or unpack it")
    if start.startswith(b"PAR1"):
        raise Unreadable("Parquet cannot be read from an archive or a pipe: save it as a file")
    if start[257:263] not in (b"ustar\0", b"ustar "):
        return file
    # LSApp is published as lsapp.tsv.gz, which is a tar archive in spite of its name.
    archive = stack.enter_context(tarfile.TarFile(fileobj=file))
    members = [m for m in archive if m.isfile() and not Path(m.name).name.startswith(".")]
    if len(members) != 1:
        raise Unreadable(f"this tar archive holds {len(members)} files, not one: unpack it")
    return archive.extractfile(members[0])
