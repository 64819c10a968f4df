"""Puts the sections into the page. The template escapes all text."""

from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from nextpick.models.evaluation import text
from nextpick.models.evaluation.report import app_paper, call_paper, drawing, overview
from nextpick.models.evaluation.report.drawing import Section
from nextpick.models.evaluation.results import Progress, Results


class Part(NamedTuple):
    title: str
    note: str
    sections: list[Section]


def write_report(results: Results, logs: list[str], folder: Path, progress: Progress) -> Path:
    """Writes index.html in the folder."""
    environment = Environment(
        loader=PackageLoader("nextpick.models.evaluation.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    with drawing.style():
        parts = [
            Part("", "", [overview.gains(results), overview.prelaunch(results)]),
            Part(
                "The models in detail",
                "The analyses of Kim and Mielikäinen, Conditional Log-linear Models for Mobile "
                "Application Usage Prediction, 2014.",
                app_paper.sections(results, progress),
            ),
            Part(
                "Calls in detail",
                "The analyses of doi:10.1371/journal.pone.0223780, on this log's calls alone.",
                call_paper.sections(results, progress),
            ),
        ]
    tuning = results.plan.tuning
    changed = [*tuning.param, *(f"prior {prior}" for prior in tuning.prior)]
    page = environment.get_template("page.html").render(
        logs=logs,
        headline=text.headline(results),
        grounds=text.grounds(results),
        facts=text.facts(results) + ([f"Settings: {', '.join(changed)}."] if changed else []),
        parts=[p._replace(sections=[s for s in p.sections if not s.left_out]) for p in parts],
        left_out=[section for part in parts for section in part.sections if section.left_out],
    )
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "index.html"
    path.write_text(page, "utf-8", "replace")
    return path
