"""`nextpick predict`."""

import time
from dataclasses import asdict
from operator import attrgetter
from typing import Any

import click

from nextpick.models.settings import Sharing, Tuning
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option, settings
from nextpick.terminal.requests import build, request_flags

_FAR_AHEAD = 32_503_680_000.0  # The year 3000: a request may be for any time to come.


@click.command()
@log_files()
@option("--user", required=True, help="Whose list to make.")
@option(
    "--at",
    help="The time of the request, as RFC 3339 or epoch seconds. Later events are not learned. "
    "The default is the time of the user's last event.",
)
@option("--model", multiple=True, help="NAME or DOMAIN=NAME. The default is habit.")
@option("--domain", help="The default is that of the user's last event.")
@request_flags(option)
@option("--json", "as_json", is_flag=True, help="Print the prediction record.")
@settings(tuning=Tuning, sharing=Sharing)
def predict(
    logs: LogFiles,
    tuning: Tuning,
    sharing: Sharing,
    at: str | None,
    model: tuple[str, ...],
    as_json: bool,
    **fields: Any,
) -> None:
    """Print the list that a user would get after these logs."""
    from nextpick.models.evaluation.text import not_learned
    from nextpick.recommender import Recommender
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.terminal.display import show

    normaliser = Normaliser(logs.locale)
    recommender = Recommender(
        model=model, **asdict(tuning), **asdict(sharing), **asdict(logs.locale)
    )
    fields["timestamp"] = time.time() if at is None else at
    fields["command"] = "predict"
    _, request = build(fields, normaliser, _FAR_AHEAD)
    user, until = request.user, _FAR_AHEAD if at is None else request.time
    events, requests, about = [], [], []
    for chunk in logs.stream():  # Only filling needs the other users.
        events += [e for e in chunk.events if (e.user == user or request.fill) and e.time <= until]
        requests += [
            r for r in chunk.requests if (r.user == user or request.fill) and r.time <= until
        ]
        about += chunk.about
    own = sorted((event for event in events if event.user == user), key=attrgetter("time"))
    if own:
        fields["domain"] = fields["domain"] or own[-1].domain
        fields["timestamp"] = own[-1].time if at is None else at
        _, request = build(fields, normaliser, _FAR_AHEAD)
    if not any(event.domain == request.domain for event in own):
        click.echo("The logs have no event for this user, domain and time.", err=True)
    if unlearned := recommender.replay(events, requests, about):
        click.echo(not_learned(unlearned), err=True)
    show(recommender.answer(request, "predict"), as_json)
