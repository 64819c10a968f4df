"""The first part of the report: what it takes to decide."""

from nextpick.models.evaluation import text
from nextpick.models.evaluation.report import drawing
from nextpick.models.evaluation.report.drawing import Section, image, legend, line, panels
from nextpick.models.evaluation.results import Results


def gains(results: Results) -> Section:
    title, baseline = f"Gain over {results.plan.baseline}", results.plan.baseline
    rivals = [model for model in results.ranked if model != baseline]
    if not rivals:
        return Section(title, "", "no other model was scored", left_out=True)
    found = {model: results.summary.difference(model, baseline) for model in rivals}
    figure, (axes,) = panels([""], drawing.rows_height(len(rivals)) - 0.2)
    axes.axvline(0, color="#222222", linestyle="--", linewidth=1)
    drawing.dots(axes, found)
    axes.set_xlabel(f"MRR less that of {baseline}")
    note = (
        "MRR is the mean of 1 / position of the item that the user chose, so 1 is perfect. Each "
        "user is compared with themselves, and the lines are 95% intervals over users."
    )
    tables = [text.against_baseline(results, results.ranked), *text.by_domain(results)]
    return Section(title, "", note, image(figure), tables)


def prelaunch(results: Results) -> Section:
    title, scored = "Pre-launch thresholds", results.scored
    models = [model for model in results.ranked if scored.calibration_error(model) is not None]
    if not models:
        return Section(title, "", "no list had probabilities", left_out=True)
    figure, (trade, reliability) = panels(["Fire less often, be right more often", "Calibration"])
    reliability.plot([0, 1], [0, 1], ":", color="#888888")
    for model in models:
        fired = [each for each in scored.prelaunch(model) if each.right is not None]
        line(trade, model, [t.fires for t in fired], [t.right for t in fired], marker="o")
        lists, expected, seen = scored.reliability(model)
        used = lists > 0
        line(reliability, model, expected[used] / lists[used], seen[used] / lists[used], marker="o")
    trade.set(xlabel="Share of selections at which it fires", ylabel="How often it is right")
    reliability.set(xlabel="Probability of the first item", ylabel="How often it was the choice")
    legend(figure)
    note = (
        "Say that a client starts the first item in advance whenever its probability reaches a "
        "threshold. The table gives how often that fires, and how often it is then right. Saved "
        "and wasted launches are shares of all selections. A calibration curve below the "
        "diagonal promises too much."
    )
    if results.plan.settings.moment == "now":
        note += " For a client that acts on the published list, evaluate with --moment ahead."
    return Section(title, "", note, image(figure), text.prelaunch(results))
