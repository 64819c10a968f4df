"""Runs each model once, so that its code is compiled or loaded and its prior is checked."""

from models import snapshot
from models.lineup import ANY_DOMAIN, Lineup
from models.profile import Profile
from schemas import limits
from schemas.events import Event, Request
from schemas.records import APP, CALL


def warm_up(lineup: Lineup) -> None:
    for domain in {APP, CALL, ANY_DOMAIN, *lineup.named_domains}:
        profile = Profile("", lineup)
        profile.sampled = True
        for step, item in enumerate("aba"):
            event = Event("", domain, float(limits.EARLIEST_TIME + step), item=item)
            profile.learn(event)
            profile.follow(event, "")
        for predictor in profile.domains[domain].predictors.values():
            predictor.rank(profile.domains[domain].last, "now", 1)
        profile = snapshot.load("", lineup, snapshot.dump(profile))
        profile.answer(Request("", domain, event.time, explain=True), "")
        profile.control(Request("", domain, event.time, action="remove", item="a"))


if __name__ == "__main__":
    warm_up(Lineup())
