"""`nextpick predict`."""

import time
from typing import TYPE_CHECKING, Any

import click

from nextpick.models.settings import Tuning
from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.terminal.logfiles import LogFiles, log_files
from nextpick.terminal.options import option, settings

if TYPE_CHECKING:
    from nextpick.schemas.events import Request
    from nextpick.schemas.normaliser import Normaliser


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
@option("--k", type=click.IntRange(1, limits.LIST_LENGTH), help="Items in the list.  [default: 7]")
@option("--candidates", help="Rank just these items, as a,b. Quote one that has a comma.")
@option("--wifi", help="The Wi-Fi network at the request.")
@option("--cell", help="The cell at the request.")
@option("--latitude", type=float, help="The position at the request.")
@option("--longitude", type=float, help="The position at the request.")
@option("--explain", is_flag=True, help="Give each item's reasons, if the model has any.")
@option("--json", "as_json", is_flag=True, help="Print the prediction record.")
@settings(tuning=Tuning)
def predict(
    logs: LogFiles,
    tuning: Tuning,
    at: str | None,
    model: tuple[str, ...],
    candidates: str | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Print the list that a user would get after these logs."""
    import csv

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
    fields["candidates"] = next(csv.reader(candidates.splitlines()), []) if candidates else None
    request = _request(normaliser, fields)
    events = [event for event in logs.read().events if event.user == request.user]
    if at is not None:
        events = [event for event in events if event.time <= request.time]
    if events:
        fields["domain"] = fields["domain"] or events[-1].domain
        fields["timestamp"] = events[-1].time if at is None else at
        request = _request(normaliser, fields)
    if not any(event.domain == request.domain for event in events):
        click.echo("The logs have no event for this user, domain and time.", err=True)
    profile = Profile(request.user, config)
    if unlearned := play(profile, events):
        click.echo(not_learned(unlearned), err=True)
    show(profile.reply(request, "predict"), as_json)


def _request(normaliser: "Normaliser", fields: dict[str, Any]) -> "Request":
    """Checked as the worker checks a command, except that it may be for any time to come."""
    import msgspec

    from nextpick.schemas.records import Command

    try:
        command = msgspec.convert(fields | {"command": "predict"}, Command)
        return normaliser.request(command, arrival=_FAR_AHEAD)
    except (msgspec.ValidationError, Refusal, UnicodeError) as error:
        text = str(error).replace("$.", "--").replace("--timestamp", "--at")
        raise NextpickError(text.replace("`timestamp`", "--at")) from None


_FAR_AHEAD = 32_503_680_000.0  # The year 3000.
