"""A prior that is trained on half of a log's users, and the verdict on the other half."""

import random

from benchmarks.backup import write_log
from benchmarks.results import say
from benchmarks.service import fresh_topics
from nextpick.streams.monitoring.trials import Scores, verdicts
from nextpick.streams.state.layout import HEAD, decode_head
from tests.rig import nextpick

RUNS = 2000


def run(broker, events, _):
    users = sorted({event.user for event in events})
    known = set(random.Random(0).sample(users, len(users) // 2))
    say(f"A prior from an export of {len(known):,} users, shadowed on the others")
    with fresh_topics(broker) as rig:
        log, prior = rig.folder / "log.jsonl", rig.folder / "v2.prior"

        def command(*arguments):
            done = nextpick(*arguments, timeout=3600)
            assert done.returncode == 0, done.stderr
            return done.stdout

        worker = rig.worker("--session-seconds=15").ready()
        write_log(log, (event for event in events if event.user in known))
        command("import", log, *rig.flags)
        log.write_text(command("export", "--all", *rig.flags))
        worker.stop()
        command("train", log, "--output", prior)
        flags = f"--variant=v2=habit,prior={prior}", "--shadow=v2", "--shadow-share=1"
        rig.worker("--session-seconds=15", *flags).ready()
        write_log(log, (event for event in events if event.user not in known))
        command("publish", log, *rig.flags)
        say(command("verdict", "habit", "v2", "--wait=600", *rig.flags))
        heads = [decode_head(value) for key, value in rig.table().items() if key[:1] == HEAD]
    held = [scores for head in heads for scores in (head.scores or {}).values()]
    for name, equalled in (("shadow", swapped), ("rollout to 20%", split)):
        outcomes = [
            verdicts(({"": equalled(each, chance)} for each in held), "a", "b")[0].outcome
            for chance in map(random.Random, range(RUNS))
        ]
        wrong = sum(outcome in ("better", "worse") for outcome in outcomes)
        say(f"  equal variants, {name}: wrong in {wrong} of {RUNS:,} seeded runs")


def swapped(scores, chance):
    """Two variants that differ for each user as the real two did, but are equal on average."""
    return Scores(1, chance.sample("ab", 2), scores.sums[::2], scores.selections)


def split(scores, chance):
    """One variant under two names."""
    return Scores(1, ["ab"[chance.random() < 0.2]], scores.sums[:1], scores.selections)
