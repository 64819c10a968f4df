"""`POST /v1/predict`: beside a bare handler, under a backlog and a flood, and through restarts."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from itertools import count, pairwise
from statistics import median, quantiles

import uvloop

from benchmarks.population import in_turn, seed_changelog, template_of, templates
from benchmarks.results import Cost, alternate, compare, say
from benchmarks.service import cpu_seconds, encoded, fresh_topics, produce
from nextpick.deploy.broker import free_port
from tests.rig import ROOT, TOKEN, until, usage

USERS, CONNECTIONS, SECONDS = 1000, 32, 5


def requests_for(made, users):
    for number in range(users):
        coming = template_of(made, number).coming[0]
        body = json.dumps({"user": f"user{number}", "timestamp": coming.time, "wifi": coming.wifi})
        head = f"POST /v1/predict HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
        yield f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def load(port, requests, going_on, rate=None):
    """For each request, its user, its status, and when it was due and answered.

    With a rate, a request that finds every connection busy has that wait counted.
    """
    numbers, results, start = count(), [], time.perf_counter()

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while going_on():
            number = next(numbers)
            if rate and (wait := start + number / rate - time.perf_counter()) > 0:
                await asyncio.sleep(wait)
            due = start + number / rate if rate and wait <= 0 else time.perf_counter()
            writer.write(requests[number % len(requests)])
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.partition(b"Content-Length:")[2].partition(b"\r")[0]))
            results.append((number % len(requests), int(head[9:12]), due, time.perf_counter()))
        writer.close()

    async def clients():
        await asyncio.gather(*(client() for _ in range(CONNECTIONS)))

    uvloop.run(clients())
    return results


def lasting(seconds):
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() < end


def p99(results):
    assert {status for _, status, _, _ in results} == {200}
    return 1000 * quantiles([end - due for _, _, due, end in results], n=100)[98]


def saturated(process, port, requests):
    before = cpu_seconds(process)
    done = len(load(port, requests, lasting(SECONDS)))
    return Cost((cpu_seconds(process) - before) * 1e6 / done, SECONDS * 1e6 / done)


@contextmanager
def bare(reply):
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.peers.bare", str(port), json.dumps(reply)]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            time.sleep(3)
            yield process, port
        finally:
            process.kill()


def run(broker, events, rounds):
    made = templates(events)
    requests = list(requests_for(made, USERS))
    with fresh_topics(broker) as rig:
        seed_changelog(rig, made, 4 * USERS)
        worker = rig.worker("--session-seconds=15", api=True).ready()
        say(f"POST /v1/predict for {USERS:,} established users")
        with bare(worker.request("/v1/predict", {"user": "user0"})[1]) as (process, port):
            ours = partial(saturated, worker.process, worker.api_port, requests)
            costs = alternate(
                rounds, nextpick=ours, bare=partial(saturated, process, port, requests)
            )
            compare(costs, "nextpick", "bare")
            rate = 1e6 / median(cost.wall for cost in costs["nextpick"]) / 2
            pairs = [
                [p99(load(at, requests, lasting(SECONDS), rate)) for at in (worker.api_port, port)]
                for _ in range(rounds)
            ]
        first, second = map(median, zip(*pairs, strict=True))
        ratio = median(a / b for a, b in pairs)
        say(f"  p99 at {rate:,.0f} a second: {first:.1f} ms against {second:.1f}, {ratio:.1f}x")
        worker.stop()

        say(f"The same for {4 * USERS:,} users in turn, each in no cache")
        worker = rig.worker("--session-seconds=15", "--cache-users=1", api=True).ready()
        ask = partial(saturated, worker.process, worker.api_port, [*requests_for(made, 4 * USERS)])
        ask()  # A user's first input after a recovery costs more.
        alternate(rounds, nextpick=ask)
        worker.stop()

        produce(rig, encoded(in_turn(made, 4 * USERS, 250)))
        worker = rig.worker("--session-seconds=15", api=True).ready()
        say(f"  p99 while a million events drain: {while_busy(worker, requests):.1f} ms")
        flood = [
            ("flood", json.dumps([usage("flood", n, f"i{n * 7 % 3000}") for n in run]).encode())
            for run in (range(start, start + 1000) for start in range(0, 100_000, 1000))
        ]
        produce(rig, flood)
        say(f"  p99 while one user floods: {while_busy(worker, requests):.1f} ms")
        rolling_restart(rig, worker, requests[:48])


def while_busy(worker, requests):
    drained = threading.Event()

    def watch():
        until(lambda: worker.metric("lag_records"))
        while worker.metric("lag_records"):
            time.sleep(1)
        drained.set()

    threading.Thread(target=watch, daemon=True).start()
    return p99(load(worker.api_port, requests, lambda: not drained.is_set(), 500))


def rolling_restart(rig, first, requests):
    """Each of two workers is replaced in turn, while the other one is asked."""
    workers, longest = [first, rig.worker("--session-seconds=15", api=True).ready()], 0
    for leaving, asked in ((0, 1), (1, 0)):
        done = threading.Event()

        def restart(leaving=leaving, done=done):
            time.sleep(1)
            workers[leaving].stop()
            disk = workers[leaving].folder.name
            workers[leaving] = rig.worker("--session-seconds=15", disk=disk, api=True).ready()
            time.sleep(2)
            done.set()

        threading.Thread(target=restart, daemon=True).start()
        answers = defaultdict(list)
        going_on = partial(lambda done: not done.is_set(), done)
        for user, status, _, end in load(workers[asked].api_port, requests, going_on, 1000):
            answers[user] += [end] * (status == 200)
        longest = max(longest, *(b - a for ends in answers.values() for a, b in pairwise(ends)))
    say(f"  longest time between a user's answers in a rolling restart: {longest:.2f} s")
