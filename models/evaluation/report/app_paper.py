"""The app paper's analyses."""

import numpy as np

from nextpick.models.evaluation import costs, statistics, text
from nextpick.models.evaluation.outcomes import MRR, Outcomes, named_measures, recall_at
from nextpick.models.evaluation.plan import model_of
from nextpick.models.evaluation.report import drawing
from nextpick.models.evaluation.report.drawing import (
    Section,
    image,
    legend,
    line,
    panels,
    rows_height,
)
from nextpick.models.evaluation.results import Progress, Results
from nextpick.models.evaluation.summary import Summary
from nextpick.models.evaluation.text import TextTable, counted
from nextpick.models.registry import BASELINE

MEASURES = named_measures([6])
_TITLES = list(map(text.title_of, MEASURES))
_LENGTHS = range(1, 16)


def sections(results: Results, summaries: dict[str, Summary], progress: Progress) -> list[Section]:
    scored, models = results.scored(), results.plan.models
    found = [
        _averages(summaries, models),
        _percentiles(scored, models),
        _offsets(scored, summaries, models) if len(models) > 1 else None,
        _learning(results.outcomes, models),
        _costs(results, progress),
        *(_sweep(target, values, summaries) for target, values in results.plan.sweeps.items()),
        _recall_by_length(scored, models),
        _calibration(scored, models),
    ]
    return [section for section in found if section]


def _averages(summaries: dict[str, Summary], models: list[str]) -> Section:
    figure, row = panels(_TITLES, rows_height(len(models)), sharey=True)
    for axes, name in zip(row, MEASURES, strict=True):
        estimates = {model: summaries[model].estimates[name] for model in models}
        axes.axvline(estimates[BASELINE].mean, color="#888888", linestyle="--", linewidth=1)
        drawing.dots(
            axes,
            {model: estimate.mean for model, estimate in estimates.items()},
            {model: estimate.interval for model, estimate in estimates.items()},
        )
        axes.set_xlabel("Mean over users")
    note = (
        "Scores are averaged within each user, then over users. Lines are 95% bootstrap "
        "intervals, and the dashed one marks mru. The intervals mostly show how users differ; "
        "to compare models, read the paired differences below."
    )
    table = text.scores("Mean over users", summaries, models)
    return Section("Average scores", "figure 1", note, image(figure), [table])


def _percentiles(scored: Outcomes, models: list[str]) -> Section:
    figure, row = panels(_TITLES, 4)
    percents = np.arange(101)
    for axes, measure in zip(row, MEASURES.values(), strict=True):
        for model in models:
            line(axes, model, percents, np.percentile(scored.by_user(model, measure), percents))
        axes.set_xlabel("Percentile of users")
    row[0].set_ylabel("User's score")
    legend(figure)
    note = "A model that suits everyone is highest from left to right."
    return Section("Percentiles of user scores", "figure 2, left", note, image(figure))


def _offsets(scored: Outcomes, summaries: dict[str, Summary], models: list[str]) -> Section:
    figure, row = panels(_TITLES, rows_height(len(models) - 1), sharey=True)
    for axes, measure in zip(row, MEASURES.values(), strict=True):
        base = scored.by_user(BASELINE, measure)
        axes.axvline(0, color="#222222", linestyle="--", linewidth=1)
        drawing.boxes(axes, {model: scored.by_user(model, measure) - base for model in models[1:]})
        axes.set_xlabel("User's score less their mru score")
    note = (
        "What each user gains or loses when mru is replaced. Boxes span the quartiles, and "
        "whiskers reach the extreme users."
    )
    compared = [text.against_baseline(summaries, models, n) for n in summaries[BASELINE].estimates]
    return Section("Offsets from mru", "figure 2, right", note, image(figure), compared)


def _learning(outcomes: Outcomes, models: list[str]) -> Section:
    cohort = statistics.curve_cohort(outcomes)
    length = int(cohort.sizes[0])
    first = statistics.WINDOW if length >= 2 * statistics.WINDOW else min(10, length)
    figure, row = panels(_TITLES, 4)
    for axes, measure in zip(row, MEASURES.values(), strict=True):
        for model in models:
            curve = statistics.learning_curve(cohort, model, measure)
            x = np.unique(np.linspace(first, length, 46).astype(int))
            line(axes, model, x, curve[x - 1], marker="o" if len(x) == 1 else None)
        axes.set_xlabel("Selections so far")
    row[0].set_ylabel(f"Mean of the latest {statistics.WINDOW}")
    legend(figure)
    note = (
        f"The {counted(len(cohort.users), 'user')} with at least {counted(length, 'selection')}, "
        "from their first one. The same users stand behind every point."
    )
    return Section("Learning curves", "figure 3", note, image(figure))


def _costs(results: Results, progress: Progress) -> Section:
    plan, rows = results.plan, []
    users = costs.sample(results.timelines, plan.settings.seed)
    for model in progress(plan.models, len(plan.models), "Timing models"):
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


def _sweep(target: str, values: list[str], summaries: dict[str, Summary]) -> Section:
    figure, row = panels(_TITLES, 2.9)
    labels, x = [f"{target}={value}" for value in values], range(len(values))
    for axes, name in zip(row, MEASURES, strict=True):
        means = [summaries[label].estimates[name].mean for label in labels]
        line(axes, model_of(target), x, means, marker="o", markersize=4)
        line(axes, BASELINE, x, [summaries[BASELINE].estimates[name].mean] * len(x))
        axes.set_xticks(x, list(map(_short, values)), rotation=45, ha="right")
        axes.set_xlabel(target)
    legend(figure)
    best = max(labels, key=lambda label: summaries[label].estimates[MRR].mean)
    note = f"MRR is highest at {best}. That is chosen on the scored users, so it flatters a little."
    table = text.scores(f"Sweep of {target}", summaries, [BASELINE, *labels])
    return Section(f"Sweep of {target}", "figure 4, section 6", note, image(figure), [table])


def _short(value: str) -> str:
    try:
        return value if len(value) < 6 else f"{float(value):.3g}"
    except ValueError:
        return value[-16:]


def _recall_by_length(scored: Outcomes, models: list[str]) -> Section:
    figure, (absolute, relative) = panels(["Recall@N", "Recall@N less that of mru"], 3.6)
    recalls = {m: np.array([scored.mean(m, recall_at(n)) for n in _LENGTHS]) for m in models}
    for model, values in recalls.items():
        line(absolute, model, _LENGTHS, values)
        line(relative, model, _LENGTHS, values - recalls[BASELINE])
    for axes in (absolute, relative):
        axes.set(xlabel="List length N", xticks=_LENGTHS)
    legend(figure)
    note = "How often the choice is among the first N items."
    return Section("Recall by list length", "figure 4", note, image(figure))


def _calibration(scored: Outcomes, models: list[str]) -> Section | None:
    models = [model for model in models if scored.calibration_error(model) is not None]
    if not models:
        return None
    figure, (reliability, spread) = panels(["Reliability", "Confidence"])
    reliability.plot([0, 1], [0, 1], ":", color="#888888")
    for model in models:
        lists, expected, seen = scored.reliability(model)
        used = lists > 0
        chances = expected[used] / lists[used]
        line(reliability, model, chances, seen[used] / lists[used], marker="o", markersize=4)
        line(spread, model, chances, lists[used] / lists.sum(), marker="o", markersize=4)
    reliability.set(xlabel="Probability of the first item", ylabel="How often it was the choice")
    spread.set(xlabel="Probability of the first item", ylabel="Share of lists", xlim=(0, 1))
    legend(figure)
    note = (
        "Lists are grouped by tenth of probability. A curve below the diagonal promises too much."
    )
    return Section("Calibration", "not in the paper", note, image(figure))
