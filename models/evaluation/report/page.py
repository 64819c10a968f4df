"""Puts the sections into the page. The template escapes all text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextpick.models.evaluation import tables
from nextpick.models.evaluation.report import app_paper, call_paper
from nextpick.models.evaluation.run import Progress, Run
from nextpick.models.evaluation.summary import Summary


def page(run: Run, summaries: dict[str, Summary], logs: list[str], progress: Progress) -> str:
    environment = Environment(
        loader=PackageLoader("nextpick.models.evaluation.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    papers = [
        (
            "The app paper",
            "Kim and Mielikäinen, Conditional Log-linear Models for Mobile Application Usage "
            "Prediction, 2014.",
            app_paper.sections(run, summaries, progress),
        ),
        (
            "The call paper",
            "doi:10.1371/journal.pone.0223780. Its contacts are items here, and its outgoing "
            "calls are selections.",
            call_paper.sections(run, progress),
        ),
    ]
    changed = [*run.plan.tuning.param, *(f"prior {prior}" for prior in run.plan.tuning.prior)]
    facts = tables.facts(run) + ([f"Settings: {', '.join(changed)}."] if changed else [])
    return environment.get_template("page.html").render(logs=logs, facts=facts, papers=papers)
