"""The call paper's analyses."""

from collections.abc import Sequence

import numpy as np

from nextpick.models.evaluation import statistics
from nextpick.models.evaluation.outcomes import Outcomes, recall_at
from nextpick.models.evaluation.report import drawing
from nextpick.models.evaluation.report.drawing import COLOURS, Section, image, panels, rows_height
from nextpick.models.evaluation.results import Progress, Results
from nextpick.models.evaluation.survey import OVERLAP_LENGTHS, PAIR_SELECTIONS, Pair, Survey, survey
from nextpick.models.evaluation.text import NOTHING, TextTable, counted

_LENGTHS = (5, 7, 15)
_TOPS = (3, 7, 15)
_SOCIAL_LENGTH = 5


def sections(results: Results, progress: Progress) -> list[Section]:
    are_calls = [event.direction is not None for event in results.selections(results.outcomes)]
    calls, models = results.outcomes.where(np.array(are_calls)), results.ranked
    if not len(calls.users):
        return [Section("The call paper's analyses", "", "no call was scored", left_out=True)]
    users = survey([results.timelines[user] for user in calls.users], results.plan, progress)
    late = calls.in_last_fifth()
    places = np.concatenate([user.places for user in users])
    tested = calls.where(late)
    pairs = [pair for user in users for pair in user.pairs]
    return [
        _accuracy(tested, models),
        _top_items({k: tested.where(places[late] <= k) for k in _TOPS}, models),
        _overlap(users),
        _peaks(pairs),
        *([_profile(max(pairs, key=statistics.prominence))] if pairs else []),
        _socialness(tested, np.array([user.socialness for user in users]), models),
    ]


def _mean(values: Sequence[float] | np.ndarray, style: str = ".4f") -> str:
    return f"{np.mean(values):{style}}" if len(values) else NOTHING


def _accuracy(tested: Outcomes, models: list[str]) -> Section:
    rows = [[m, *(_mean(tested.by_user(m, recall_at(n))) for n in _LENGTHS)] for m in models]
    table = TextTable("Accuracy", ["Model", *(f"List of {n}" for n in _LENGTHS)], rows)
    note = (
        f"How often the choice is in the list, over the last 20% of each user's calls "
        f"({tested.sizes.sum():,} in all). The paper keeps users with 100 calls: --min-events 100."
    )
    return Section("Accuracy by list length", "table 3", note, None, [table])


def _top_items(tested: dict[int, Outcomes], models: list[str]) -> Section:
    recalls = {m: {k: tested[k].by_user(m, recall_at(k)) for k in _TOPS} for m in models}
    rows = [[model, *map(_mean, recalls[model].values())] for model in models]
    table = TextTable("Accuracy", ["Model", *(f"Top {k}, list of {k}" for k in _TOPS)], rows)
    figure, (axes,) = panels(["Misses on the top 3, in a list of 3"], rows_height(len(models)))
    drawing.boxes(axes, {model: 1 - recalls[model][3] for model in models})
    axes.set_xlabel("Share of a user's calls to their top 3")
    note = (
        "Only calls to the user's k most called contacts count, in the last 20%. The top k "
        "are taken from the whole log, which favours models that count over all time."
    )
    return Section("Top contacts", "table 4, figure 1", note, image(figure), [table])


def _overlap(users: list[Survey]) -> Section:
    rows = []
    for k in OVERLAP_LENGTHS:
        shares = np.array([user.overlaps[k] for user in users if k in user.overlaps]).reshape(-1, 2)
        rows.append([str(k), *(_mean(column, ".1%") for column in shares.T), f"{len(shares):,}"])
    header = ["k", "Of the last 15 days", "Of all time", "Users"]
    note = (
        "The share of the k most recent contacts that are also among the k most frequent, at each "
        "call that follows 15 days with at least k contacts."
    )
    table = TextTable("In common with the most frequent", header, rows)
    return Section("Recent and frequent contacts overlap", "table 1", note, None, [table])


def _peaks(pairs: list[Pair]) -> Section:
    title, source = "Peak hours", "figure 2"
    if not pairs:
        return Section(
            title, "", f"no user called a contact {PAIR_SELECTIONS} times", left_out=True
        )
    paper, held_out = statistics.peak_against_rest(pairs), statistics.peak_held_out(pairs)
    figure, (left, right) = panels(["As in the paper", "Held out"], 2.1, sharex=True)
    drawing.boxes(left, {"Peak hour": paper.first, "Other hours": paper.second})
    drawing.boxes(right, {"This contact, later": held_out.first, "Other contacts": held_out.second})
    left.set_xlabel("Share of a pair's calls in one hour")
    right.set_xlabel("Share of calls in the earlier peak hour")
    rows = [
        [
            name,
            _mean(contrast.first, ".3f"),
            _mean(contrast.second, ".3f"),
            f"{len(contrast.first):,}",
            f"{contrast.users:,}",
            NOTHING if contrast.p_value is None else f"{contrast.p_value:.2g}",
        ]
        for name, contrast in (("As in the paper", paper), ("Held out", held_out))
    ]
    header = ["Test", "Peak", "Against", "Pairs", "Users", "p"]
    note = (
        f"A pair is a user and a contact with at least {PAIR_SELECTIONS} calls. The paper sets "
        "the busiest hour against the others, a test that even random hours pass. The held-out "
        "test finds the peak in the first half of a pair's calls, and asks whether the "
        "second half falls in that hour more often than the user's other contacts do."
    )
    table = TextTable("One-sided Wilcoxon signed-rank test over users", header, rows)
    return Section(title, source, note, image(figure), [table])


def _profile(pair: Pair) -> Section:
    figure, (axes,) = panels(["Calls by hour"], 2.9)
    axes.bar(range(24), pair.hours / pair.hours.sum(), color=COLOURS["rfp"], label="This contact")
    others = pair.others / max(1, pair.others.sum())
    axes.plot(range(24), others, ".-", color=COLOURS["wd"], label="The user's other contacts")
    axes.set(xlabel="Local hour", ylabel="Share of calls", xticks=range(0, 24, 2))
    drawing.legend(figure)
    note = (
        "The user and the contact whose peak stands out most, "
        f"with {counted(pair.hours.sum(), 'call')}."
    )
    return Section("One pair's day", "figure 3", note, image(figure))


def _socialness(tested: Outcomes, socialness: np.ndarray, models: list[str]) -> Section:
    if len(socialness) < drawing.FEWEST_SAMPLES:
        return drawing.too_few_users("Socialness")
    narrow = statistics.upper_of_two_means(socialness)
    groups = {"Less social": narrow, "More social": ~narrow} if narrow.any() else {"All": ~narrow}
    titles = [
        f"{name}: {counted(members.sum(), 'user')}, top two {socialness[members].mean():.0%}"
        for name, members in groups.items()
    ]
    recalls = {model: tested.by_user(model, recall_at(_SOCIAL_LENGTH)) for model in models}
    figure, row = panels(titles, rows_height(len(models)), sharex=True, sharey=True)
    for axes, members in zip(row, groups.values(), strict=True):
        drawing.boxes(axes, {model: recalls[model][members] for model in models})
        axes.set_xlabel(f"User's accuracy with a list of {_SOCIAL_LENGTH}")
    rows = [[m, *(_mean(recalls[m][members]) for members in groups.values())] for m in models]
    note = (
        "As printed, the paper's formula for socialness telescopes to the share of a user's "
        "calls that go to their top two contacts, so that share is used. K-means splits the "
        "users in two by it. Accuracy is over the last 20%."
    )
    table = TextTable(f"Accuracy with a list of {_SOCIAL_LENGTH}", ["Model", *groups], rows)
    return Section("Socialness", "figure 5", note, image(figure), [table])
