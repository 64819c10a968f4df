"""An evaluation as JSON."""

from typing import Any

import msgspec

from nextpick.models.evaluation.outcomes import Outcomes, named_measures
from nextpick.models.evaluation.replay import REPEAT
from nextpick.models.evaluation.results import Results
from nextpick.models.evaluation.summary import EARLY, Summary


def document(results: Results, summaries: dict[str, Summary]) -> dict[str, Any]:
    """For `msgspec.json.encode`."""
    plan, settings, scored = results.plan, results.plan.settings, results.scored()
    config = plan.config(plan.models)
    return {
        "moment": settings.moment,
        "protocol": settings.protocol,
        "min_events": settings.min_events,
        "cross_validate": settings.cross_validate,
        "domains": results.domains,
        "users": {"scored": len(scored.users), "left_out": results.users_left_out},
        "events": {
            "read": results.events_read,
            "scored": int(scored.sizes.sum()),
            "repeats": results.unlearned[REPEAT],
            "refused": {why: count for why, count in results.unlearned.items() if why != REPEAT},
        },
        "models": {
            name: _scores(summaries[name])
            | {
                "parameters": config.model(name, results.domains[0]).params,
                "users": _users(scored, name, plan.lengths),
            }
            for name in plan.models
        },
        "sweeps": {
            target: {value: _scores(summaries[f"{target}={value}"]) for value in values}
            for target, values in plan.sweeps.items()
        },
    }


def _scores(summary: Summary) -> dict[str, Any]:
    estimates = summary.estimates.items()
    return {name: estimate.mean for name, estimate in estimates} | {
        f"mrr_first_{EARLY}": summary.early_mrr,
        "calibration_error": summary.calibration_error,
        "intervals": {name: estimate.interval for name, estimate in estimates},
        "difference_from_mru": {
            name: {
                "mean": estimate.difference,
                "interval": estimate.difference_interval,
                "users_above": estimate.users_above,
            }
            for name, estimate in estimates
        },
    }


def _users(scored: Outcomes, label: str, lengths: list[int]) -> msgspec.Raw:
    """Encoded at once, because as objects the scores of many users take several times the room."""
    measures = named_measures(lengths)
    columns = (scored.by_user(label, measure).tolist() for measure in measures.values())
    rows = sorted(zip(scored.users, *columns, strict=True))
    users = {user: dict(zip(measures, scores, strict=True)) for user, *scores in rows}
    return msgspec.Raw(msgspec.json.encode(users))
