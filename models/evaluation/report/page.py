"""Puts the sections into the page. The template escapes all text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextpick.models.evaluation import text
from nextpick.models.evaluation.report import app_paper, call_paper
from nextpick.models.evaluation.results import Progress, Results
from nextpick.models.evaluation.summary import Summary


def page(
    results: Results, summaries: dict[str, Summary], logs: list[str], progress: Progress
) -> str:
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
            app_paper.sections(results, summaries, progress),
        ),
        (
            "The call paper",
            "doi:10.1371/journal.pone.0223780. Its contacts are items here, and its outgoing "
            "calls are selections.",
            call_paper.sections(results, progress),
        ),
    ]
    changed = [
        *results.plan.tuning.param,
        *(f"prior {prior}" for prior in results.plan.tuning.prior),
    ]
    facts = text.facts(results) + ([f"Settings: {', '.join(changed)}."] if changed else [])
    return environment.get_template("page.html").render(logs=logs, facts=facts, papers=papers)
