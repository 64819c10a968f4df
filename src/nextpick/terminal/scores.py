"""An evaluation in a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

from nextpick.models.evaluation import text
from nextpick.models.evaluation.outcomes import MRR
from nextpick.models.evaluation.results import Results
from nextpick.models.evaluation.summary import Summary
from nextpick.models.registry import BASELINE
from nextpick.terminal.display import harmless

T = TypeVar("T")


def progress(steps: Iterable[T], count: int, label: str, /) -> Iterator[T]:
    """A bar on standard error. It starts no thread, since the evaluation forks."""
    hidden = not sys.stderr.isatty()
    with click.progressbar(steps, count, label.ljust(16), hidden=hidden, file=sys.stderr) as bar:
        yield from bar


def show_scores(results: Results, summaries: dict[str, Summary], all_intervals: bool) -> None:
    models = results.plan.models
    compared = list(summaries) if all_intervals else models
    measures = summaries[BASELINE].estimates if all_intervals else [MRR]
    click.echo("\n".join(text.facts(results)))
    for table in (
        text.scores("Mean over users", summaries, models),
        *(text.against_baseline(summaries, compared, measure) for measure in measures),
        *text.sweeps(results, summaries),
    ):
        _show(table)


def _show(table: text.TextTable) -> None:
    lines = [list(map(harmless, row)) for row in (table.header, *table.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    click.secho(f"\n{harmless(table.title)}", bold=True)
    for name, *values in lines:
        click.echo("  ".join([name.ljust(first), *map(str.rjust, values, widths)]))
