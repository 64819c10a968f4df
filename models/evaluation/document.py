"""An evaluation as JSON."""

from typing import Any

import msgspec

from nextpick.models.evaluation.replay import REPEAT
from nextpick.models.evaluation.results import Results
from nextpick.models.evaluation.summary import Summary
from nextpick.models.registry import BASELINE


def document(results: Results) -> dict[str, Any]:
    """For `msgspec.json.encode`."""
    plan, settings, scored = results.plan, results.plan.settings, results.scored
    config = plan.config(plan.models)
    return {
        "verdict": results.verdict,
        "verdict_by_domain": results.verdict_by_domain,
        "moment": settings.moment,
        "protocol": settings.protocol,
        "min_events": settings.min_events,
        "cross_validate": settings.cross_validate,
        "gain_from_fill": results.gain_from_fill,
        "domains": results.domains,
        "users": {"scored": len(scored.users), "left_out": results.users_left_out},
        "events": {
            "read": results.events_read,
            "scored": int(scored.sizes.sum()),
            "repeats": results.unlearned[REPEAT],
            "refused": {why: count for why, count in results.unlearned.items() if why != REPEAT},
        },
        "models": {
            name: _scores(results, name)
            | {
                "parameters": config.model(name, results.domains[0]).params,
                "prelaunch": [threshold._asdict() for threshold in scored.prelaunch(name)],
                "users": _users(results.summary, name),
            }
            for name in plan.models
        },
        "sweeps": {
            target: {value: _scores(results, f"{target}={value}") for value in values}
            for target, values in plan.sweeps.items()
        },
    }


def _scores(results: Results, label: str) -> dict[str, Any]:
    summary = results.summary

    def differences(other: str) -> dict[str, Any]:
        return {name: summary.difference(label, other, name)._asdict() for name in summary.measures}

    return summary.scores(label) | {
        "intervals": {name: summary.estimate(label, name).interval for name in summary.measures},
        "difference_from_baseline": differences(results.plan.baseline),
        "difference_from_mru": differences(BASELINE),
    }


def _users(summary: Summary, label: str) -> msgspec.Raw:
    """Encoded at once, because as objects the scores of many users take several times the room."""
    columns = (summary.by_user[label, name].tolist() for name in summary.measures)
    rows = sorted(zip(summary.outcomes.users, *columns, strict=True))
    users = {user: dict(zip(summary.measures, scores, strict=True)) for user, *scores in rows}
    return msgspec.Raw(msgspec.json.encode(users))
