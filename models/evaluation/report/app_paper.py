"""The app paper's analyses. They compare models, in any domain."""

from dataclasses import replace

import numpy as np

from nextpick.models.evaluation import costs, statistics, text
from nextpick.models.evaluation.outcomes import named_measures, recall_at
from nextpick.models.evaluation.plan import Plan, model_of
from nextpick.models.evaluation.replay import sample
from nextpick.models.evaluation.report import drawing
from nextpick.models.evaluation.report.drawing import (
    Section,
    image,
    legend,
    line,
    panels,
    rows_height,
)
from nextpick.models.evaluation.results import Progress, Results, run
from nextpick.models.evaluation.text import TextTable, counted
from nextpick.models.registry import BASELINE

MEASURES = named_measures([6])
_TITLES = list(map(text.title_of, MEASURES))
_LENGTHS = range(1, 16)
_SHORTEST_CURVE = 20
_TIMED_EVENTS, _TIMED_USERS, _SWEPT_EVENTS = 20_000, 200, 100_000

_POWERS = ",".join(f"{10 ** (half / 2):.6g}" for half in range(-6, 1))
# The grids of the app paper's section 6.
_SWEEPS = (
    f"cll.rate={_POWERS}",
    f"wd.decay={_POWERS}",
    "knn.k=1,3,5,10,20,40,80,160,320,640,1280,2560",
)


def sections(results: Results, progress: Progress) -> list[Section]:
    return [
        _averages(results),
        _percentiles(results),
        _offsets(results),
        _learning(results),
        _recall_by_length(results),
        *(_sweep(results, target) for target in results.plan.sweeps),
        *_paper_sweeps(results, progress),
        _costs(results, progress),
    ]


def _averages(results: Results) -> Section:
    models, baseline = results.ranked, results.plan.baseline
    figure, row = panels(_TITLES, rows_height(len(models)), sharey=True)
    for axes, name in zip(row, MEASURES, strict=True):
        estimates = {model: results.summary.estimate(model, name) for model in models}
        axes.axvline(estimates[baseline].mean, color="#888888", linestyle="--", linewidth=1)
        drawing.dots(axes, estimates)
        axes.set_xlabel("Mean over users")
    note = (
        "Scores are averaged within each user, then over users. Lines are 95% bootstrap "
        f"intervals, and the dashed one marks {baseline}. The intervals mostly show how users "
        "differ; to compare models, read the paired gains above."
    )
    table = text.scores("Mean over users", results, models)
    return Section("Average scores", "figure 1", note, image(figure), [table])


def _percentiles(results: Results) -> Section:
    title, source = "Percentiles of user scores", "figure 2, left"
    if len(results.scored.users) < drawing.FEWEST_SAMPLES:
        return drawing.too_few_users(title)
    figure, row = panels(_TITLES, 4)
    percents = np.arange(101)
    for axes, name in zip(row, MEASURES, strict=True):
        for model in results.ranked:
            scores = results.summary.by_user[model, name]
            line(axes, model, percents, np.percentile(scores, percents))
        axes.set_xlabel("Percentile of users")
    row[0].set_ylabel("User's score")
    legend(figure)
    note = "A model that suits everyone is highest from left to right."
    return Section(title, source, note, image(figure))


def _offsets(results: Results) -> Section:
    baseline, by_user = results.plan.baseline, results.summary.by_user
    title, rivals = f"Offsets from {baseline}", [m for m in results.ranked if m != baseline]
    if not rivals:
        return Section(title, "", "no other model was scored", left_out=True)
    if len(results.scored.users) < drawing.FEWEST_SAMPLES:
        return drawing.too_few_users(title)
    figure, row = panels(_TITLES, rows_height(len(rivals)), sharey=True)
    for axes, name in zip(row, MEASURES, strict=True):
        axes.axvline(0, color="#222222", linestyle="--", linewidth=1)
        drawing.boxes(axes, {m: by_user[m, name] - by_user[baseline, name] for m in rivals})
        axes.set_xlabel("User's gain")
    note = (
        f"What each user gains or loses when {baseline} is replaced. Boxes span the quartiles, "
        "and whiskers reach the extreme users."
    )
    compared = [text.against_baseline(results, results.ranked, n) for n in results.summary.measures]
    return Section(title, "figure 2, right", note, image(figure), compared[:-1])  # MRR's is above.


def _learning(results: Results) -> Section:
    title, cohort = "Learning curves", statistics.curve_cohort(results.outcomes)
    length = int(cohort.sizes[0])
    if length < _SHORTEST_CURVE:
        why = f"most users have under {_SHORTEST_CURVE} selections; --min-events keeps the others"
        return Section(title, "", why, left_out=True)
    first = statistics.WINDOW if length >= 2 * statistics.WINDOW else 10
    figure, row = panels(_TITLES, 4)
    for axes, measure in zip(row, MEASURES.values(), strict=True):
        for model in results.ranked:
            curve = statistics.learning_curve(cohort, model, measure)
            x = np.unique(np.linspace(first, length, 46).astype(int))
            line(axes, model, x, curve[x - 1])
        axes.set_xlabel("Selections so far")
    row[0].set_ylabel(f"Mean of the latest {statistics.WINDOW}")
    legend(figure)
    note = (
        f"The {counted(len(cohort.users), 'user')} with at least {counted(length, 'selection')}, "
        "from their first one. The same users stand behind every point."
    )
    return Section(title, "figure 3", note, image(figure))


def _costs(results: Results, progress: Progress) -> Section:
    plan, rows = results.plan, []
    users = sample(results.timelines.values(), _TIMED_EVENTS, plan.settings.seed)[:_TIMED_USERS]
    for model in progress(results.ranked, len(plan.models), "Timing models"):
        rank, learn, memory, stored = costs.cost(model, users, plan)
        figures = rank * 1e6, learn * 1e6, memory / 1000, stored / 1000
        rows.append([model, *(f"{figure:,.1f}" for figure in figures)])
    header = ["Model", "Rank, µs", "Learn, µs", "Memory, kB", "Stored, kB"]
    note = (
        f"Measured on the machine that wrote this page, on {counted(len(users), 'user')} with "
        f"{counted(sum(map(len, users)), 'event')}. Sizes are for a user at the end of the log. "
        "Every row includes the bookkeeping that all models share, which is all that mru has."
    )
    table = TextTable("Mean for a list, an event and a user", header, rows)
    return Section("Time and memory", "table 5", note, None, [table])


def _paper_sweeps(results: Results, progress: Progress) -> list[Section]:
    """Each value takes a pass of its own, so they run on a sample of the users with usage."""
    plan, only = results.plan, results.plan.settings.domain
    sweeps = tuple(
        entry
        for entry in _SWEEPS
        if model_of(entry) in plan.models and entry.partition("=")[0] not in plan.sweeps
    )
    if not sweeps:
        return []
    users = [
        timeline
        for timeline in results.timelines.values()
        if any(not event.direction and only in (None, event.domain) for event in timeline)
    ]
    if not users:
        return [Section("The app paper's sweeps", "", "no usage was scored", left_out=True)]
    chosen = sample(users, _SWEPT_EVENTS, plan.settings.seed)
    alone = replace(plan.settings, models=BASELINE, baseline=BASELINE, cross_validate=None)
    swept = run(
        [event for timeline in chosen for event in timeline],
        Plan(replace(alone, sweep=sweeps, fill=False), plan.tuning, plan.zone),
        progress,
    )
    whose = f" It ran on {len(chosen):,} of the {counted(len(results.timelines), 'user')}."
    return [_sweep(swept, target, whose) for target in swept.plan.sweeps]


def _sweep(results: Results, target: str, whose: str = "") -> Section:
    values, baseline = results.plan.sweeps[target], results.plan.baseline
    labels, x = [f"{target}={value}" for value in values], range(len(values))
    figure, row = panels(_TITLES, 2.9)
    for axes, name in zip(row, MEASURES, strict=True):
        means = [results.summary.estimate(label, name).mean for label in labels]
        line(axes, model_of(target), x, means, marker="o")
        line(axes, baseline, x, [results.summary.estimate(baseline, name).mean] * len(x))
        axes.set_xticks(x, list(map(_short, values)), rotation=45, ha="right")
        axes.set_xlabel(target)
    legend(figure)
    best = max(labels, key=lambda label: results.summary.estimate(label).mean)
    note = f"MRR is highest at {best}. That is chosen on the scored users, so it flatters a little."
    table = text.sweep(results, target)
    return Section(table.title, "figure 4, section 6", note + whose, image(figure), [table])


def _short(value: str) -> str:
    try:
        return value if len(value) < 6 else f"{float(value):.3g}"
    except ValueError:
        return value[-16:]


def _recall_by_length(results: Results) -> Section:
    scored, baseline = results.scored, results.plan.baseline
    figure, (absolute, relative) = panels(["Recall@N", f"Recall@N less that of {baseline}"], 3.6)
    recalls = {
        m: np.array([scored.mean(m, recall_at(n)) for n in _LENGTHS]) for m in results.ranked
    }
    for model, values in recalls.items():
        line(absolute, model, _LENGTHS, values)
        line(relative, model, _LENGTHS, values - recalls[baseline])
    for axes in (absolute, relative):
        axes.set(xlabel="List length N", xticks=_LENGTHS)
    legend(figure)
    note = "How often the choice is among the first N items."
    return Section("Recall by list length", "figure 4", note, image(figure))
