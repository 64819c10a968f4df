"""`nextpick evaluate`."""

import gc
from pathlib import Path

import click

from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.settings import Tuning
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option, settings


@click.command()
@log_files()
@settings(evaluation=EvaluationSettings, tuning=Tuning)
@option("--intervals", is_flag=True, help="Print the intervals of every measure, not only MRR's.")
@option("--json", "as_json", is_flag=True, help="Print all results as JSON.")
@option(
    "--report",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write both papers' analyses to index.html in this folder.",
)
def evaluate(
    logs: LogFiles,
    evaluation: EvaluationSettings,
    tuning: Tuning,
    intervals: bool,
    as_json: bool,
    report: Path | None,
) -> None:
    """Score models on logs: rank before each selection, then learn it."""
    gc.set_threshold(100_000)  # Imports and reading make many objects and little garbage.

    from nextpick.models.evaluation.document import document
    from nextpick.models.evaluation.plan import Plan
    from nextpick.models.evaluation.results import run
    from nextpick.models.evaluation.summary import summarise
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.terminal.display import json_text
    from nextpick.terminal.scores import progress, show_scores

    plan = Plan(evaluation, tuning, Normaliser(logs.locale).zone, paper_sweeps=report is not None)
    if report:
        report.mkdir(parents=True, exist_ok=True)
    events = logs.read().events
    gc.freeze()  # Otherwise a collection in a forked process copies all that it inherited.
    finished = run(events, plan, progress)
    summaries = summarise(finished.scored(), plan)
    if as_json:
        click.echo(json_text(document(finished, summaries)))
    else:
        show_scores(finished, summaries, intervals)
    if report:
        from nextpick.models.evaluation.report.page import page

        path, names = report / "index.html", [path.name for path in logs.paths]
        path.write_text(page(finished, summaries, names, progress), "utf-8", "replace")
        click.echo(f"Wrote {click.format_filename(path)}", err=True)
