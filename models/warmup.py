"""Runs each model once, so that its code is compiled or loaded and its prior is checked."""

from nextpick.models.config import ModelConfig
from nextpick.models.user import snapshot
from nextpick.models.user.domain import Domain
from nextpick.models.user.profile import Profile
from nextpick.schemas import limits
from nextpick.schemas.events import Event, Request


def warm_up(config: ModelConfig) -> None:
    for domain, running in config.fullest():
        profile = Profile("", config)
        profile.domains[domain] = Domain(domain, running, config.bounds, profile.blobs, None)
        for step, item in enumerate("aba"):
            event = Event("", domain, float(limits.EARLIEST_TIME + step), item=item)
            profile.learn(event)
            profile.predict_ahead(event, "")
        for predictor in profile.domains[domain].predictors.values():
            predictor.rank(profile.domains[domain].last, "now", 1)
        profile = snapshot.load("", config, snapshot.dump(profile))
        profile.reply(Request("", domain, event.time, explain=True), "")
        profile.learn(Event("", domain, event.time - 0.5, item="c"))
        profile.domains[domain].learned.drop(0)
        profile.control(Request("", domain, event.time, action="remove", item="a"))


if __name__ == "__main__":
    import nextpick.models.plain.domain  # noqa: F401 (That compiles the worker's usual event.)

    warm_up(ModelConfig())
