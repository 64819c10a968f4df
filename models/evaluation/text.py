"""An evaluation as tables of text, for the terminal and the report alike."""

from collections import Counter
from typing import NamedTuple

from nextpick.models.evaluation.outcomes import MRR
from nextpick.models.evaluation.plan import WITH_PRIOR
from nextpick.models.evaluation.replay import REPEAT
from nextpick.models.evaluation.results import Results
from nextpick.models.evaluation.summary import EARLY, Interval, Summary
from nextpick.models.registry import BASELINE

NOTHING = "-"


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def title_of(measure: str) -> str:
    return measure.capitalize() if "@" in measure else measure.upper()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def not_learned(unlearned: Counter[str]) -> str:
    parts = (
        counted(count, REPEAT) if why == REPEAT else f"{count:,} refused as {why}"
        for why, count in unlearned.items()
    )
    return f"Not learned: {', '.join(parts)}."


def facts(results: Results) -> list[str]:
    """What was scored and what was not."""
    settings, scored = results.plan.settings, results.scored()
    part = "all" if settings.protocol == "all" else "the last 20%"
    lines = [
        f"Scored {counted(scored.sizes.sum(), 'selection')} of {counted(len(scored.users), 'user')}"
        f" ({part} of each user's), at the moment {settings.moment}."
    ]
    if results.users_left_out:
        least = counted(settings.min_events, "selection")
        lines.append(f"Left out {counted(results.users_left_out, 'user')} with under {least}.")
    if results.unlearned:
        lines.append(not_learned(results.unlearned))
    if len(results.domains) > 1:
        lines.append(f"A user's score pools {len(results.domains)} domains; --domain picks one.")
    if settings.cross_validate:
        lines.append(f"habit's priors are cross-validated in {settings.cross_validate} user folds.")
    elif WITH_PRIOR in results.plan.models:
        lines.append("If habit's prior was fitted on these users, use --cross-validate.")
    return lines


def scores(title: str, summaries: dict[str, Summary], labels: list[str]) -> TextTable:
    measures = map(title_of, summaries[BASELINE].estimates)
    rows = [
        [
            label,
            *(f"{estimate.mean:.4f}" for estimate in summary.estimates.values()),
            f"{summary.early_mrr:.4f}",
            NOTHING if summary.calibration_error is None else f"{summary.calibration_error:.3f}",
        ]
        for label, summary in ((label, summaries[label]) for label in labels)
    ]
    return TextTable(title, ["Model", *measures, f"MRR, first {EARLY}", "Calibration error"], rows)


def sweeps(results: Results, summaries: dict[str, Summary]) -> list[TextTable]:
    return [
        scores(f"Sweep of {target}", summaries, [BASELINE, *(f"{target}={v}" for v in values)])
        for target, values in results.plan.sweeps.items()
    ]


def against_baseline(
    summaries: dict[str, Summary], labels: list[str], measure: str = MRR
) -> TextTable:
    rows = []
    for label in labels:
        mean, interval, gain, gain_interval, above = summaries[label].estimates[measure]
        compared = [f"{gain:+.4f}", _span(gain_interval, "+.3f"), f"{above:.0%}"]
        if label == BASELINE:
            compared = [NOTHING] * len(compared)
        rows.append([label, f"{mean:.4f}", _span(interval, ".3f"), *compared])
    name = title_of(measure)
    header = ["Model", name, "95% interval", "Less mru", "95% interval", "Users above"]
    return TextTable(f"{name} against mru", header, rows)


def _span(interval: Interval | None, style: str) -> str:
    return NOTHING if interval is None else f"{interval[0]:{style}} to {interval[1]:{style}}"
