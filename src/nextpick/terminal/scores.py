"""An evaluation in a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

import click

from nextpick.models.evaluation import text
from nextpick.models.evaluation.outcomes import MRR
from nextpick.models.evaluation.results import Results
from nextpick.terminal.display import harmless

T = TypeVar("T")


def progress(steps: Iterable[T], count: int, label: str, /) -> Iterator[T]:
    """A bar on standard error. It starts no thread, since the evaluation forks."""
    if not sys.stderr.isatty():
        yield from steps
        return
    with click.progressbar(steps, count, label.ljust(16), file=sys.stderr) as bar:
        yield from bar


def show_scores(results: Results, all_intervals: bool) -> None:
    plan = results.plan
    compared = list(results.scored.positions) if all_intervals else plan.models
    measures = results.summary.measures if all_intervals else [MRR]
    click.secho(harmless(text.headline(results)), bold=True)
    click.echo("\n".join(map(harmless, [*text.grounds(results), "", *text.facts(results)])))
    for table in (
        text.scores("Mean over users", results, plan.models),
        *(text.against_baseline(results, compared, measure) for measure in measures),
        *text.by_domain(results),
        *(text.sweep(results, target) for target in plan.sweeps),
        *text.prelaunch(results),
    ):
        _show(table)


def _show(table: text.TextTable) -> None:
    lines = [list(map(harmless, row)) for row in (table.header, *table.rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    click.secho(f"\n{harmless(table.title)}", bold=True)
    for name, *values in lines:
        click.echo("  ".join([name.ljust(first), *map(str.rjust, values, widths)]))
