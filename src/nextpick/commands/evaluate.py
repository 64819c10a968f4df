"""`nextpick evaluate`."""

import gc
import io
from contextlib import redirect_stderr, suppress
from pathlib import Path

import click

from nextpick.models.evaluation.settings import EvaluationSettings
from nextpick.models.settings import Sharing, Tuning
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option, settings


@click.command()
@log_files()
@settings(evaluation=EvaluationSettings, tuning=Tuning, sharing=Sharing)
@option("--intervals", is_flag=True, help="Print the intervals of every measure, not only MRR's.")
@option("--json", "as_json", is_flag=True, help="Print all results as JSON.")
@option(
    "--report",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the verdict and the papers' analyses to index.html in this folder.",
)
def evaluate(
    logs: LogFiles,
    evaluation: EvaluationSettings,
    tuning: Tuning,
    sharing: Sharing,
    intervals: bool,
    as_json: bool,
    report: Path | None,
) -> None:
    """Score models on logs: rank before each selection, then learn it."""
    gc.set_threshold(100_000)  # Imports and reading make many objects and little garbage.

    from nextpick.models.evaluation.document import document
    from nextpick.models.evaluation.plan import Plan
    from nextpick.offline import evaluate_log
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.terminal.display import json_text
    from nextpick.terminal.scores import progress, show_scores

    plan = Plan(evaluation, tuning, Normaliser(logs.locale).zone, sharing)
    if report:
        report.mkdir(parents=True, exist_ok=True)
    with redirect_stderr(io.StringIO()) as losses:
        log = logs.read()
    with suppress(BrokenPipeError):
        click.echo(losses.getvalue(), nl=False, err=True)
    gc.freeze()  # Otherwise a collection in a forked process copies all that it inherited.
    scored = evaluate_log(log, logs.paths, plan, progress)
    try:
        if as_json:
            click.echo(json_text(document(scored.results)))
        else:
            show_scores(scored.results, intervals)
    except OSError:  # Such as a closed pipe, after `| head`.
        if report:
            scored.write_report(report)
        raise
    if report:
        click.echo(f"Wrote {click.format_filename(scored.write_report(report))}", err=True)
