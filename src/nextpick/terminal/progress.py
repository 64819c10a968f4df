"""The progress of a long command, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import Progress

_LINE_SECONDS = 10


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Call it with the share that is done. Off a terminal, it prints a line now and then."""
    console, printed = Console(stderr=True), time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1)

        def show(share: float) -> None:
            nonlocal printed
            bar.update(task, completed=share)
            if not console.is_terminal and time.monotonic() > printed + _LINE_SECONDS:
                click.echo(f"{label}: {share:.0%}", err=True)
                printed = time.monotonic()

        yield show
