"""`nextpick predict`."""

import time
from typing import Any

import click

from nextpick.models.settings import Tuning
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
@settings(tuning=Tuning)
def predict(
    logs: LogFiles,
    tuning: Tuning,
    at: str | None,
    model: tuple[str, ...],
    as_json: bool,
    **fields: Any,
) -> None:
    """Print the list that a user would get after these logs."""
    from nextpick.models.config import ModelConfig
    from nextpick.models.evaluation.replay import play
    from nextpick.models.evaluation.text import not_learned
    from nextpick.models.settings import Serving
    from nextpick.models.user.profile import Profile
    from nextpick.schemas.normaliser import Normaliser
    from nextpick.terminal.display import show

    normaliser = Normaliser(logs.locale)
    config = ModelConfig(Serving(model), tuning, zone=normaliser.zone)
    fields["timestamp"] = time.time() if at is None else at
    fields["command"] = "predict"
    _, request = build(fields, normaliser, _FAR_AHEAD)
    events = [event for event in logs.read().events if event.user == request.user]
    if at is not None:
        events = [event for event in events if event.time <= request.time]
    if events:
        fields["domain"] = fields["domain"] or events[-1].domain
        fields["timestamp"] = events[-1].time if at is None else at
        _, request = build(fields, normaliser, _FAR_AHEAD)
    if not any(event.domain == request.domain for event in events):
        click.echo("The logs have no event for this user, domain and time.", err=True)
    profile = Profile(request.user, config)
    if unlearned := play(profile, events):
        click.echo(not_learned(unlearned), err=True)
    show(profile.reply(request, "predict"), as_json)
