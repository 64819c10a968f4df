from typing import TYPE_CHECKING

import click

from nextpick.schemas.errors import NextpickError
from nextpick.streams.kafka.settings import Connection
from nextpick.terminal import stored
from nextpick.terminal.options import option, settings

if TYPE_CHECKING:
    from nextpick.streams.monitoring.trials import Verdict


@click.command()
@click.argument("current")
@click.argument("candidate")
@option("--json", "as_json", is_flag=True, help="Print the reply as JSON.")
@stored.wait_flag
@settings(connection=Connection)
def verdict(
    current: str, candidate: str, as_json: bool, wait: float, connection: Connection
) -> None:
    """Say whether the variant CANDIDATE predicts better than CURRENT, in each domain.

    Workers must have run it with --shadow or --rollout. A model's own name is a variant too.

    \b
    nextpick verdict habit v2
    """
    if current == candidate:
        raise click.UsageError("name two different variants")
    import json

    from nextpick.streams.archive.exporting import all_scores
    from nextpick.streams.monitoring.trials import verdicts

    with stored.reading(connection, wait) as copies:
        found = verdicts(all_scores(copies), current, candidate)
    for each in found:
        click.echo(json.dumps(each._asdict()) if as_json else _worded(each, current, candidate))
    if not found:
        raise NextpickError(
            f"too early, as no trial has scored both {current} and {candidate} yet: check the "
            "names, and the workers' --shadow or --rollout"
        )


def _worded(found: "Verdict", current: str, candidate: str) -> str:
    from nextpick.streams.monitoring.trials import CONFIDENCE, FEWEST_USERS

    outcome = {
        "too early": "it is too early to tell",
        "same": f"{candidate} is no different from {current}",
    }.get(found.outcome, f"{candidate} is {found.outcome} than {current}")
    interval = f"an interval needs at least {FEWEST_USERS} users of like activity"
    if found.interval:
        interval = "{:.1%} interval {:+.4f} to {:+.4f}".format(CONFIDENCE, *found.interval)
    counts = [
        f"{u:,} users and {s:,} selections"
        for u, s in zip(found.users, found.selections, strict=True)
    ]
    basis = f"Served to {counts[1]}, against {counts[0]}."
    if found.paired:
        basis = f"Both were scored on the same {counts[0]}."
    domain = found.domain if found.domain.isprintable() else ascii(found.domain)
    return (
        f"{domain}: {outcome}.\n"
        f"  MRR {found.mrr[1]:.4f} against {found.mrr[0]:.4f}: {found.gain:+.4f} ({interval}).\n"
        f"  {basis}"
    )
