"""An evaluation as sentences and tables of text, for the terminal and the report alike."""

from collections import Counter
from typing import NamedTuple

from nextpick.models.evaluation.outcomes import MRR
from nextpick.models.evaluation.plan import WITH_PRIOR
from nextpick.models.evaluation.replay import REPEAT
from nextpick.models.evaluation.results import Results
from nextpick.models.evaluation.summary import EARLY, FIRST, Difference, Interval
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


def headline(results: Results) -> str:
    found = results.verdict
    if found.runner_up is None:
        return f"Only {found.baseline} was scored: name others with --models."
    if found.best == found.baseline:
        return f"Keep {found.baseline}: no model that was scored beats it."
    if found.serve == found.baseline:
        return f"Keep {found.baseline} for now: {found.best} leads, but that may be chance."
    return f"Serve {found.serve}: it beats {found.baseline} by {found.gain:.3f} in MRR."


def grounds(results: Results) -> list[str]:
    """By how much the best model leads, and how surely."""
    found, summary, users = results.verdict, results.summary, len(results.scored.users)
    best, baseline, lines = found.best, found.baseline, []
    if found.p_value is not None:
        gain, loss = summary.difference(best, baseline), summary.difference(baseline, best)
        better, worse = (round(each.users_above * users) for each in (gain, loss))
        mrr, first, six = (
            [summary.estimate(model, measure).mean for model in (best, baseline)]
            for measure in (MRR, "recall@1", "recall@6")
        )
        lines += [
            f"{best} has an MRR of {mrr[0]:.3f} against {mrr[1]:.3f}, a lead of {_lead(gain)}.",
            f"The choice is first in {first[0]:.0%} of its lists against {first[1]:.0%}, "
            f"and among the first 6 in {six[0]:.0%} against {six[1]:.0%}.",
            f"It is better for {better:,} of {counted(users, 'user')}, and worse for {worse:,}.",
            f"Chance alone gives such a lead {_how_often(found.p_value)}.",
        ]
        if not found.across_users:
            lines.append(
                "That holds for the users in this log, who are too few to speak for others."
            )
    if found.runner_up and (found.runner_up != baseline):
        behind = _lead(summary.difference(best, found.runner_up))
        lines.append(f"Next best is {found.runner_up}, which {best} leads by {behind}.")
    by_domain = results.verdict_by_domain.items()
    if others := [f"{v.serve} in {domain}" for domain, v in by_domain if v.serve != found.serve]:
        lines.append(f"Taken alone, some domains get another verdict: {', '.join(others)}.")
    return lines


def _lead(gain: Difference) -> str:
    within = f" (95% interval {_span(gain.interval, '+.3f')})" if gain.interval else ""
    return f"{gain.mean:.3f}{within}"


def _how_often(p_value: float) -> str:
    if p_value <= 0.001:
        return "less than once in 1,000 logs"
    return f"in about {p_value:.{1 if p_value < 0.1 else 0}%} of logs"


def facts(results: Results) -> list[str]:
    """What was scored and what was not."""
    settings, scored = results.plan.settings, results.scored
    part = "all" if settings.protocol == "all" else "the last 20%"
    lines = [
        f"Scored {counted(scored.sizes.sum(), 'selection')} of {counted(len(scored.users), 'user')}"
        f" ({part} of each user's), at the moment {settings.moment}."
    ]
    if results.users_left_out:
        least = f"under {settings.min_events:,}" if settings.min_events > 1 else "no"
        lines.append(f"Left out {counted(results.users_left_out, 'user')} with {least} selections.")
    if results.unlearned:
        lines.append(not_learned(results.unlearned))
    if len(results.domains) > 1:
        lines.append(f"A user's score pools {len(results.domains)} domains; --domain picks one.")
    if (gain := results.gain_from_fill) is not None:
        domains = ", ".join(sorted(results.plan.config([BASELINE]).popular_domains)) or "no domain"
        lines.append(
            f"Filling lists in {domains} adds {gain:.4f} to MRR over users' first {FIRST}."
        )
    if settings.cross_validate:
        lines.append(f"habit's priors are cross-validated in {settings.cross_validate} user folds.")
    elif WITH_PRIOR in results.plan.models:
        lines.append("If habit's prior was fitted on these users, use --cross-validate.")
    return lines


def by_domain(results: Results) -> list[TextTable]:
    """A worker can serve another model in each domain."""
    rows = [
        [domain, v.serve, v.best, f"{v.gain:+.4f}", _figure(v.p_value, ".2g")]
        for domain, v in results.verdict_by_domain.items()
    ]
    header = ["Domain", "Serve", "Best", f"MRR less {results.plan.baseline}", "p"]
    return [TextTable("Each domain alone", header, rows)] if len(rows) > 1 else []


def prelaunch(results: Results) -> list[TextTable]:
    """For the best model that gives probabilities, if there is one."""
    models = [model for model in results.ranked if model in results.scored.confidences]
    header = ["Probability", "Fires", "Is right", "Launches saved", "Launches wasted"]
    return [
        TextTable(
            f"Pre-launching {model}'s first item",
            header,
            [
                [f"{least:.0%} or more", f"{fires:.1%}", _figure(right, ".1%")]
                + [f"{fires * share:.1%}" for share in (right or 0, 1 - (right or 0))]
                for least, fires, right in results.scored.prelaunch(model)
            ],
        )
        for model in models[:1]
    ]


def scores(title: str, results: Results, labels: list[str]) -> TextTable:
    summary = results.summary
    rows = [
        [
            label,
            *(f"{summary.estimate(label, name).mean:.4f}" for name in summary.measures),
            f"{summary.early_mrr(label):.4f}",
            _figure(results.scored.calibration_error(label), ".3f"),
        ]
        for label in labels
    ]
    header = ["Model", *map(title_of, summary.measures), f"MRR, first {EARLY}", "Calibration error"]
    return TextTable(title, header, rows)


def sweep(results: Results, target: str) -> TextTable:
    labels = [f"{target}={value}" for value in results.plan.sweeps[target]]
    return scores(f"Sweep of {target}", results, [results.plan.baseline, *labels])


def against_baseline(results: Results, labels: list[str], measure: str = MRR) -> TextTable:
    rows, baseline = [], results.plan.baseline
    for label in labels:
        mean, interval = results.summary.estimate(label, measure)
        gain, gain_interval, above = results.summary.difference(label, baseline, measure)
        compared = [f"{gain:+.4f}", _span(gain_interval, "+.3f"), f"{above:.0%}"]
        if label == baseline:
            compared = [NOTHING] * len(compared)
        rows.append([label, f"{mean:.4f}", _span(interval, ".3f"), *compared])
    name = title_of(measure)
    header = ["Model", name, "95% interval", f"Less {baseline}", "95% interval", "Users above"]
    return TextTable(f"{name} against {baseline}", header, rows)


def _figure(value: float | None, style: str) -> str:
    return NOTHING if value is None else f"{value:{style}}"


def _span(interval: Interval | None, style: str) -> str:
    return NOTHING if interval is None else f"{interval[0]:{style}} to {interval[1]:{style}}"
