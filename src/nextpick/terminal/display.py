"""Predictions and users' text in a terminal."""

import click
import msgspec

from nextpick.schemas.records import Prediction, Suggestion


def harmless(text: str) -> str:
    """The text, with control and other invisible characters spelled as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def show(prediction: Prediction, as_json: bool) -> None:
    """Print one line, or one for each item if they have reasons."""
    if as_json:
        click.echo(json_text(prediction))
        return
    heading = harmless(
        f"{prediction.timestamp:%Y-%m-%d %H:%M:%S}Z  {prediction.user}  "
        f"{prediction.domain}  {prediction.model}"
    )
    if erased := prediction.erased:
        click.echo(f"{heading}  erased {erased.events:,} events of {erased.items:,} items")
    if any(entry.reasons for entry in prediction.items):
        click.echo(heading)
        for place, entry in enumerate(prediction.items, 1):
            reasons = harmless("; ".join(entry.reasons or ()))
            click.echo(f"{place:>3}. {named(entry)}  {reasons}".rstrip())
    elif prediction.items or not erased:
        click.echo(f"{heading}  {', '.join(map(named, prediction.items)) or '(no items)'}")


def json_text(value: object) -> str:
    """One line of JSON. The controls that JSON allows raw, but terminals obey, are escaped too."""
    return msgspec.json.encode(value).decode().translate(_CONTROLS)


_CONTROLS = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}


def named(entry: Suggestion) -> str:
    name = harmless(entry.item) + " (pinned)" * entry.pinned + " (new)" * entry.new
    return name if entry.probability is None else f"{name} {entry.probability:.0%}"
