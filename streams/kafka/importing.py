"""Sends history to the workers, user after user, and waits until they have learned it."""

import asyncio
import sqlite3
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from operator import itemgetter

import msgspec

from nextpick.schemas.errors import NextpickError
from nextpick.schemas.transfer import Line, Parcel, Receipt, parcels
from nextpick.streams.kafka.client import following
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.connection import producing
from nextpick.streams.kafka.outbox import Outbox
from nextpick.streams.kafka.topics import partition_of

_GATHERED_LINES = 100_000  # In memory, before they go to the temporary file.
_UNANSWERED = 2_000  # Parcels.
_SEND_BYTES = 2**20

_decode_parcel = msgspec.msgpack.Decoder(Parcel).decode
_decode_receipt = msgspec.json.Decoder(Receipt).decode


@dataclass
class Totals:
    """`lines` were read, and each other count is of the lines that workers have answered for."""

    lines: int = 0
    users: int = 0
    learned: int = 0
    repeated: int = 0
    beyond: int = 0
    commands: int = 0
    refused: Counter[str] = field(default_factory=Counter)

    @property
    def answered(self) -> int:
        return self.learned + self.repeated + self.beyond + self.commands + self.refused.total()

    def add(self, receipt: Receipt) -> None:
        self.learned += receipt.learned
        self.repeated += receipt.repeated
        self.beyond += receipt.beyond
        self.commands += receipt.commands
        self.refused.update(receipt.refused)


def by_user(lines: Iterable[Line], totals: Totals) -> Iterator[Parcel]:
    """Reads all the lines before it returns. They are sorted by user on disk, in a private file."""
    database = sqlite3.connect("")
    gathered: dict[str, list[Line]] = defaultdict(list)

    def spill() -> None:
        packed = (
            (user, msgspec.msgpack.encode(parcel))
            for user, own in gathered.items()
            for parcel in parcels(user, own)
        )
        database.executemany("INSERT INTO parcels VALUES (?, ?)", packed)
        gathered.clear()

    def read_back() -> Iterator[Parcel]:
        with closing(database):
            rows = database.execute("SELECT user, parcel FROM parcels ORDER BY user, rowid")
            for _, own in groupby(rows, itemgetter(0)):
                totals.users += 1
                decoded = chain((_decode_parcel(packed) for _, packed in own), [None])
                for parcel, after in pairwise(decoded):
                    assert parcel
                    parcel.last = after is None
                    yield parcel

    try:
        database.execute("CREATE TABLE parcels (user TEXT, parcel BLOB)")
        for line in lines:
            gathered[str(line.user)].append(line)
            totals.lines += 1
            if totals.lines % _GATHERED_LINES == 0:
                spill()
        spill()
        database.execute("CREATE INDEX by_user ON parcels (user)")
    except sqlite3.OperationalError as error:
        raise NextpickError(
            f"cannot sort the log in a temporary file ({error}): free space, or set TMPDIR"
        ) from None
    return read_back()


async def send(
    cluster: Cluster,
    partitions: int,
    history: Iterable[Parcel],
    totals: Totals,
    on_progress: Callable[[], None],
    patience: float,
) -> None:
    """Raises `NextpickError` if the workers answer nothing for `patience` seconds."""
    topics, run, unanswered = cluster.topics, uuid.uuid4().hex, set[int]()
    async with (
        following(cluster, topics.receipts, range(partitions)) as receipts,
        producing(cluster.connection, compression_type="zstd") as producer,
    ):
        outbox, unsent = Outbox(producer), 0

        async def wait_until_at_most(count: int) -> None:
            await asyncio.wait_for(outbox.flush(), patience)
            heard = time.monotonic()
            while len(unanswered) > count:
                for value in await anext(receipts):
                    with suppress(ValueError):
                        receipt, heard = _decode_receipt(value), time.monotonic()
                        if receipt.run == run and receipt.number in unanswered:
                            unanswered.remove(receipt.number)
                            totals.add(receipt)
                on_progress()
                if time.monotonic() > heard + patience:
                    raise NextpickError(
                        f"no worker has taken any history for {patience:g} s: is one running, and "
                        "keeping up with live events? Importing again is safe"
                    )

        for number, parcel in enumerate(history):
            parcel.run, parcel.number, user = run, number, str(parcel.user)
            value = msgspec.json.encode(parcel)
            outbox.add(topics.imports, partition_of(user, partitions), user.encode(), value)
            unanswered.add(number)
            unsent += len(value)
            if unsent > _SEND_BYTES or len(unanswered) > _UNANSWERED:
                await wait_until_at_most(_UNANSWERED * 3 // 4)
                unsent = 0
        await wait_until_at_most(0)
