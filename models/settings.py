"""The settings that choose models. Kept apart from them so that `--help` loads none."""

from dataclasses import dataclass

from nextpick.schemas import limits
from nextpick.schemas.settings import setting


@dataclass(frozen=True)
class Tuning:
    param: tuple[str, ...] = setting((), "A model's parameter, as MODEL.NAME=VALUE.")
    prior: tuple[str, ...] = setting(
        (), "A prior from `nextpick train`, as FILE for all domains or DOMAIN=FILE."
    )


@dataclass(frozen=True)
class Serving:
    model: tuple[str, ...] = setting(
        (),
        "The model to serve, as NAME for all domains or DOMAIN=NAME. The default is habit. "
        "A model of your own is named package.module:Class.",
    )
    list_length: int = setting(7, "Items in a published list.", min=1, max=limits.LIST_LENGTH)


@dataclass(frozen=True)
class History:
    journal_events: int = setting(
        limits.JOURNAL_EVENTS,
        "Events to keep for each user and domain.",
        min=1,
        max=limits.LONGEST_JOURNAL,
    )
    journal_days: float | None = setting(
        None, "Also drop events this much older than the user's latest. Off by default.", min=0.001
    )


@dataclass(frozen=True)
class Sharing:
    popular_domains: str = setting(
        "app",
        "The domains, as a,b or none, in which items that many users have are offered to others. "
        "Calls never are.",
    )
    popular_min_users: int = setting(
        5, "Users of one partition who must have an item before others are offered it.", min=2
    )


@dataclass(frozen=True)
class Shadowing:
    shadow: tuple[str, ...] = setting(
        (),
        "A model or variant to score live without publishing it, as NAME for all domains or "
        "DOMAIN=NAME. mru is always scored.",
    )
    shadow_share: float = setting(0.05, "Share of users that shadow models run on.", min=0, max=1)


@dataclass(frozen=True)
class Variants:
    variant: tuple[str, ...] = setting(
        (),
        "A name for a model with other parameters or another prior, as NAME=MODEL,KEY=VALUE,... "
        "like v2=habit,prior=v2.prior. --model, --shadow and --rollout take the name.",
    )
    rollout: tuple[str, ...] = setting(
        (), "A model or variant to serve to some users, as NAME for all domains or DOMAIN=NAME."
    )
    rollout_share: float = setting(0.05, "Share of users that --rollout serves.", min=0, max=1)
