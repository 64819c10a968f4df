"""The demo's run: publishes events, follows what comes back, and draws it."""

import asyncio
import subprocess
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from pathlib import Path

import aiohttp
import msgspec
from prometheus_client.parser import text_string_to_metric_families
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event
from nextpick.schemas.records import Prediction
from nextpick.streams.kafka import client
from nextpick.streams.kafka.cluster import Cluster
from nextpick.streams.kafka.settings import Connection, NewTopics
from nextpick.terminal.display import harmless, named

_AHEAD = 20_000  # Events published but unanswered. The in-memory broker keeps few.
_STALL_SECONDS = 120
_UNANSWERED = "duplicates", "beyond_history", "rejections"  # Events that yield no list.
_COLUMNS = {"recall1": "Recall@1", "recall6": "Recall@6", "mrr": "MRR", "dcg": "DCG"}


class _Count(msgspec.Struct):
    user: str
    domain: str
    events_seen: int


class Playback:
    """All figures come from the worker: its predictions topic and its /metrics."""

    def __init__(
        self, connection: Connection, worker: "subprocess.Popen[bytes]", log: Path, url: str
    ) -> None:
        self._cluster = Cluster(connection)
        self._worker = worker
        self._log = log
        self._url = url
        self._latest: deque[bytes] = deque(maxlen=8)
        self._seen: dict[tuple[str, str], int] = {}
        self._answered = 0
        self._totals: dict[str, float] = defaultdict(float)
        self._scores: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)

    @property
    def _settled(self) -> int:
        return self._answered + int(sum(self._totals[name] for name in _UNANSWERED))

    def require_worker(self) -> None:
        if self._worker.poll() is not None:
            last = self._log.read_text().strip().rpartition("\n")[2].removeprefix("nextpick: ")
            raise NextpickError(f"the worker stopped: {last}")

    async def play(self, events: list[Event], title: str, speed: float | None) -> None:
        console = Console(highlight=False, markup=False, emoji=False)
        async with aiohttp.ClientSession(self._url) as self._http:
            while not self._totals["ready"]:
                await self._scrape()
                await asyncio.sleep(0.2)
            console.print(
                f"Playing {harmless(title)}. Metrics: {self._url}/metrics", soft_wrap=True
            )
            self._started = time.monotonic()
            with Live(console=console, auto_refresh=False, transient=True) as live:
                drawing = asyncio.create_task(self._draw(live, len(events)))
                streaming = asyncio.create_task(self._stream(events, speed))
                done, _ = await asyncio.wait([drawing, streaming], return_when="FIRST_COMPLETED")
                drawing.cancel()
                done.pop().result()
            seconds = time.monotonic() - self._started
            await self._scrape()
        console.print(self._view(len(events)))
        console.print(self._summary(events, title, seconds), soft_wrap=True)

    async def _stream(self, events: list[Event], speed: float | None) -> None:
        topic = self._cluster.topics.predictions
        count = self._cluster.partitions([topic], NewTopics())
        sent, decode = 0, msgspec.json.Decoder(_Count).decode

        async def hold_back(published: int) -> None:
            nonlocal sent
            sent = published
            while sent - self._settled > _AHEAD:
                await asyncio.sleep(0.01)

        async with client.following(self._cluster, topic, range(count), True) as batches:
            sending = asyncio.create_task(
                client.publish(self._cluster, count, events, hold_back, speed)
            )
            progress = time.monotonic()
            async for values in batches:
                self._latest.extend(values)
                for record in map(decode, values):
                    key = record.user, record.domain
                    self._answered += record.events_seen > self._seen.get(key, 0)
                    self._seen[key] = record.events_seen
                if sending.done() and (sending.exception() or self._settled >= len(events)):
                    await sending
                    return
                if values or self._settled >= sent:
                    progress = time.monotonic()
                elif time.monotonic() - progress > _STALL_SECONDS:
                    raise NextpickError(f"{sent - self._settled:,} events got no answer")

    async def _draw(self, live: Live, total: int) -> None:
        printed = time.monotonic()
        while True:
            await asyncio.sleep(0.3)
            await self._scrape()
            if live.console.is_terminal:
                live.update(self._view(total), refresh=True)
            elif time.monotonic() - printed > 5:
                live.console.print(self._view(total))
                printed = time.monotonic()

    async def _scrape(self) -> None:
        self.require_worker()
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.get("/metrics", timeout=aiohttp.ClientTimeout(2)) as response:
                lines = (await response.text()).splitlines()
            wanted = ("ready", *_UNANSWERED, "recall", "mrr", "dcg")
            text = "\n".join(s.removeprefix("nextpick_") for s in lines if s[9:].startswith(wanted))
            self._totals.clear()
            for family in text_string_to_metric_families(text):
                for name, labels, value, *_ in family.samples:
                    self._totals[name.removesuffix("_total")] += value
                    if "model" in labels:
                        key = labels["domain"], labels["model"]
                        self._scores[key][name + labels.get("n", "")] = value

    def _view(self, total: int) -> Group:
        lists = Table("User", "Domain", "Next", title="Latest predictions", title_justify="left")
        for value in self._latest:
            latest = msgspec.json.decode(value, type=Prediction)
            cells = latest.user[:20], latest.domain[:12], ", ".join(map(named, latest.items[:3]))
            lists.add_row(*(Text(harmless(cell)) for cell in cells))
        scores = Table("Domain", "Model", *_COLUMNS.values(), title_justify="left")
        scores.title = "Accuracy of the published lists, beside mru"
        for key, values in sorted(self._scores.items()):
            scores.add_row(*key, *(f"{values[c]:.3f}" if c in values else "" for c in _COLUMNS))
        count = Text(f"\n{self._settled:,} of {total:,} events")
        return Group(count, ProgressBar(total, self._settled, width=60), Text(), lists, scores)

    def _summary(self, events: list[Event], title: str, seconds: float) -> str:
        rows = Counter((event.user, event.domain) for event in events)
        whole = sum(self._seen.get(key) == count for key, count in rows.items())
        return (
            f"Played {harmless(title)}: {len(events):,} events in {seconds:.1f} s, "
            f"{len(events) / seconds:,.0f} a second.\n"
            f"{self._answered:,} predictions, {self._totals['duplicates']:,.0f} repeats, "
            f"{self._totals['rejections']:,.0f} rejected. "
            f"events_seen equals the rows for {whole:,} of {len(rows):,} user models."
        )
