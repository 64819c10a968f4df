"""What the commands that read logs share: the LOG arguments, their flags, and the reading."""

import functools
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nextpick.logs.settings import Reading
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.settings import Locale
from nextpick.terminal.options import Decorator, Handler, settings

if TYPE_CHECKING:
    from nextpick.logs.log import Chunk, Log, Tally

_NAMED = 5


@dataclass(frozen=True)
class LogFiles:
    paths: tuple[Path, ...]
    locale: Locale
    reading: Reading = field(default_factory=Reading)

    def read(self, *, quiet: bool = False) -> "Log":
        """Read all the files, and say on standard error what was left out and why.

        `quiet` is for a command that prints the `summary` itself.
        """
        from nextpick.logs.reader import read_logs
        from nextpick.schemas.normaliser import Normaliser

        with _harmless_errors():
            log = read_logs(self.paths, Normaliser(self.locale), self.reading)
        if not quiet:
            _report(log)
        return log

    def stream(self, tally: "Tally | None" = None) -> Iterator["Chunk"]:
        """The same in bounded memory and in file order. See `stream_logs`."""
        from nextpick.logs.log import Tally
        from nextpick.logs.reader import stream_logs
        from nextpick.schemas.normaliser import Normaliser

        tally = tally or Tally()
        with _harmless_errors():
            yield from stream_logs(self.paths, Normaliser(self.locale), self.reading, tally)
        _report(tally)


def log_files(*, required: bool = True) -> Decorator:
    """Pass a command `logs: LogFiles`."""

    def decorate(handler: Handler) -> Handler:
        @functools.wraps(handler)
        def gathered(log: tuple[Path, ...], locale: Locale, reading: Reading, **rest: Any) -> None:
            handler(logs=LogFiles(log, locale, reading), **rest)

        file = click.Path(exists=True, path_type=Path)
        argument = click.argument("log", nargs=-1, required=required, type=file)
        return argument(settings(locale=Locale, reading=Reading)(gathered))

    return decorate


def summary(log: "Log") -> str:
    """What a log holds and what became of every other row, as plain text."""
    lines = [_totals(log)]
    if events := log.events:
        users = Counter(event.user for event in events)
        domains = Counter(event.domain for event in events)
        scored, beyond = log.selections()
        lines += [
            f"Users: {len(users):,} ({_commonest(users)})",
            f"Domains: {len(domains):,} ({_commonest(domains)})",
            f"From {_minute(events[0].time)} to {_minute(events[-1].time)} UTC",
            f"Selections to score: {scored:,}",
        ]
        if beyond:
            lines.append(f"Not scored, as a user has at most {limits.DOMAINS} domains: {beyond:,}")
    return _text(lines + _losses(log))


@contextmanager
def _harmless_errors() -> Iterator[None]:
    try:
        yield
    except NextpickError as error:
        raise NextpickError(_text([str(error)])) from None


def _report(tally: "Tally") -> None:
    if losses := _losses(tally):
        click.echo(_text([_totals(tally), *losses]), err=True)


def _text(lines: list[str]) -> str:
    from nextpick.terminal.display import harmless

    return "\n".join(map(harmless, lines))


def _totals(log: "Tally") -> str:
    repeats = f"{log.repeats:,} repeated, " if log.repeats else ""
    return (
        f"Rows: {log.rows:,} read, {log.usable:,} usable, {repeats}"
        f"{log.refused.total():,} refused, {log.left_out.total():,} left out"
    )


def _losses(log: "Tally") -> list[str]:
    lines = []
    for reason, count in log.refused.most_common():
        examples = log.examples[reason]
        lines.append(f"Refused as {reason}: {count:,}")
        lines += [f"  {example}" for example in examples]
        if count > len(examples):
            lines.append(f"  and {count - len(examples):,} more")
    if (commonest := log.causes.commonest()) and f"  {commonest[0]}" not in lines:
        lines.append(f"The commonest cause, in {commonest[1]:,} rows: {commonest[0]}")
    if log.repeats:
        lines.append(f"Repeats of an earlier row, which are learned only once: {log.repeats:,}")
    lines += [f"Left out, {why}: {count:,}" for why, count in log.left_out.most_common()]
    return lines + [f"No rows in {file}" for file in log.empty_files] + log.notes


def _commonest(counts: Counter[str]) -> str:
    named = [f"{name!r} {count:,}" for name, count in counts.most_common(_NAMED)]
    return ", ".join(named + ["..."] * (len(counts) > _NAMED))


def _minute(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
