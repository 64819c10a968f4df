"""Backup and restore beside recovery, and whether users survive a move and an export."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from subprocess import DEVNULL

import msgspec

from benchmarks.population import seed_changelog, templates
from benchmarks.results import say
from benchmarks.service import PARTITIONS, fresh_topics
from nextpick.models.config import ModelConfig
from nextpick.schemas.events import Request
from tests.archive import growth
from tests.rig import Rig, stored_profile

USERS = int(os.environ.get("BENCHMARK_USERS", 100_000))
MORE_PARTITIONS = 20


def measured(*arguments):
    """The seconds and the peak MiB of a whole command."""
    started, peak = time.monotonic(), 0
    with subprocess.Popen([sys.executable, "-m", "nextpick", *arguments], stdout=DEVNULL) as child:
        while child.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.02)
    assert child.returncode == 0
    return time.monotonic() - started, peak / 1024


@contextmanager
def unused(old, partitions):
    with Rig(old.brokers, old.folder / "new", partitions) as rig:
        yield rig
    with rig.admin() as admin:
        admin.delete_topics([*rig.topics, *rig.topics.optional])


def speed(broker, events, rounds):
    say(f"Backup and restore of {USERS:,} established users")
    recovery, costs = [], {}
    with fresh_topics(broker) as rig:
        seed_changelog(rig, templates(events), USERS)
        file = rig.folder / "users.backup"
        for _ in range(rounds):
            worker = rig.worker("--session-seconds=15").ready()
            recovery.append(worker.metric("recovery_seconds_sum"))
            worker.stop()
            shutil.rmtree(worker.folder)
            costs.setdefault("backup", []).append(measured("backup", file, *rig.flags))
            for count in (PARTITIONS, MORE_PARTITIONS):
                with unused(rig, count) as new:
                    cost = measured("restore", file, f"--partitions={count}", *new.flags)
                costs.setdefault(f"restore into {count} partitions", []).append(cost)
        say(f"  recovery on an empty disk: {median(recovery):.1f} s")
        say(f"  the file: {file.stat().st_size / 2**20:,.0f} MiB")
    for name, runs in costs.items():
        seconds, memory = zip(*runs, strict=True)
        ratio = median(ours / theirs for ours, theirs in zip(seconds, recovery, strict=True))
        say(f"  {name}: {median(seconds):.1f} s, {ratio:.2f}x recovery, {max(memory):,.0f} MiB")


def grow(broker, events, _, rate=500):
    say(f"From {PARTITIONS} to {MORE_PARTITIONS} partitions, under {rate} events a second")
    with fresh_topics(broker) as old, unused(old, MORE_PARTITIONS) as new:
        old.worker("--session-seconds=15").ready()
        clients = growth.Clients(old, new, map(msgspec.structs.replace, events), rate)
        growth.grow(old, new, clients, len(events) // 12, ["--session-seconds=15"])
        wrong = growth.differences(old, new, clients.users, ModelConfig())
    say(
        f"  {clients.sent[old.prefix]:,} records to the old topics, {clients.sent[new.prefix]:,} "
        f"to the new: {len(wrong)} of {len(clients.users):,} users differ"
    )


def round_trip(broker, events, _):
    say("Published, exported, and imported into another deployment")
    with fresh_topics(broker) as first, fresh_topics(broker) as second:
        write_log(log := first.folder / "log.jsonl", events)
        for rig, command in ((first, "publish"), (second, "import")):
            worker = rig.worker("--session-seconds=15").ready()
            growth.run(command, log, *rig.flags)
            log.write_text(growth.run("export", "--all", "--wait=200", *rig.flags))
            worker.stop()
        tables, counts = (first.table(), second.table()), Counter()
    times = defaultdict(list)
    for event in events:
        times[event.user, event.domain].append(event.time)
    for (user, domain), own in times.items():
        request = Request(user, domain, own[-1] + 600)
        original, copy = (stored_profile(table, user) for table in tables)
        live, imported = (profile.reply(request, "").items for profile in (original, copy))
        original.settle(everything=True)
        kind = "with" if len(set(own)) < len(own) else "without"
        counts[kind, "all"] += 1
        counts[kind, "live"] += live == imported
        counts[kind, "rebuilt"] += original.reply(request, "").items == imported
    for kind in ("without", "with"):
        say(
            f"  {counts[kind, 'all']:,} users {kind} events of the same instant: "
            f"{counts[kind, 'live']:,} have the same list and scores, and "
            f"{counts[kind, 'rebuilt']:,} once the original is rebuilt"
        )


def write_log(path, events):
    path.write_bytes(msgspec.json.Encoder().encode_lines(event.record() for event in events))
