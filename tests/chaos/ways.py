"""The other ways in: `nextpick import`, the HTTP API and a source. Each retries until it works."""

import http.client
import json
import random
import threading
import time
from collections import Counter, defaultdict, deque
from contextlib import closing
from pathlib import Path

import msgspec

from tests.chaos.load import new_producer
from tests.rig import nextpick
from tests.sources import topics

TOKEN = "chaos"
# A reply that takes longer is a hang. The API itself waits up to 5 s for Kafka to take a record.
PREDICT_SECONDS, WRITE_SECONDS = 3, 12


class Way(threading.Thread):
    """Calls `work` again and again until `finish`, and then once more."""

    def __init__(self, pause):
        super().__init__(daemon=True)
        self.pause, self.stopping, self.is_done = pause, threading.Event(), False

    def run(self):
        while not self.stopping.wait(self.pause):
            self.work()
        self.work()
        self.is_done = True

    def finish(self):
        self.stopping.set()
        self.join(600)
        assert self.is_done


def drain(queue):
    return [queue.popleft() for _ in range(len(queue))]


class Importer(Way):
    """A third of the events come only as history, and a third both as history and live."""

    def __init__(self, rig):
        super().__init__(pause=20)
        self.rig, self.history, self.runs = rig, deque(), Counter()

    def send(self, events):
        self.history.extend(event for event in events if int(event.time) % 3)
        return [event for event in events if int(event.time) % 3 != 1]

    def work(self):
        if records := [event.record() for event in drain(self.history)]:
            log = self.rig.folder / "history.jsonl"
            log.write_bytes(msgspec.json.Encoder().encode_lines(records))
            for _ in range(20):
                run = nextpick("import", log, "--wait=45", *self.rig.flags, timeout=500)
                assert "Traceback" not in run.stderr, run.stderr
                self.runs[run.stderr.strip()[-120:] if run.returncode else "done"] += 1
                if not run.returncode:
                    return
                time.sleep(2)
            raise AssertionError(run.stderr)


class Source:
    """A company's topic, with five partitions, no keys, and records of its own shape."""

    FILE = """
        [[source]]
        topic = "{topic}"
        where = {{ type = "app" }}
        set = {{ tz_offset_minutes = 0 }}
        fields = {{ user = "userId", timestamp = "at", item = "data.name", wifi = "data.wifi" }}

        [[source]]
        topic = "{topic}"
        where = {{ type = "call" }}
        set = {{ tz_offset_minutes = 0 }}
        fields = {{ user = "userId", timestamp = "at", contact = "data.name", direction = "way" }}
    """

    def __init__(self, rig):
        self.topic = f"{rig.prefix}-company"
        self.flag = topics.flag(rig, self.FILE.format(topic=self.topic))
        self.producer = new_producer(rig)
        with rig.admin() as admin:
            replicas = len(admin.describe_cluster()["brokers"])
            spec = {"num_partitions": topics.PARTITIONS, "replication_factor": min(3, replicas)}
            admin.create_topics({self.topic: spec}, wait_for_metadata=True)

    def send(self, events):
        for event in events:
            data = {"name": event.item, "wifi": event.wifi}
            record = {"type": event.domain, "userId": event.user, "at": event.time, "data": data}
            self.producer.produce(self.topic, json.dumps(record | {"way": event.direction}))
        self.producer.poll(0)
        return []

    def finish(self):
        assert not self.producer.flush(400)


class Client:
    """Asks any worker that runs, and keeps the replies that break the API's promises."""

    def __init__(self, site):
        self.site, self.chance = site, random.Random(0)
        self.statuses, self.bad, self.slowest_503 = Counter(), [], 0.0
        self._answering = set()

    def anyone(self):
        return self.chance.choice(list(self.site.workers.values()) or [None])

    def post(self, path, body, worker=None):
        """The status and the reply, or two Nones if the worker is not there to answer."""
        worker = worker or self.anyone()
        if not (worker and is_running(worker)):
            return None, None
        thaws, started = self.site.thaws, time.monotonic()
        seconds = PREDICT_SECONDS if path == "/v1/predict" else WRITE_SECONDS
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", worker.api_port, seconds)) as link:
                headers = {"Authorization": f"Bearer {TOKEN}"}
                link.request("POST", path, msgspec.json.encode(body), headers)
                reply = link.getresponse()
                content = reply.read()
        except TimeoutError:
            if worker in self._answering and is_running(worker) and thaws == self.site.thaws:
                self.note(worker, f"{path} hung")
            return None, None
        except (OSError, http.client.HTTPException):  # It is starting, or has ended.
            return None, None
        if reply.status == 503 and path == "/v1/predict":
            is_timed = worker in self._answering and thaws == self.site.thaws
            self.slowest_503 = max(self.slowest_503, (time.monotonic() - started) * is_timed)
        self._answering.add(worker)
        self.statuses[reply.status] += 1
        is_forgotten = reply.status == 409 and b'"forgotten"' in content
        is_away = reply.status == 503 and reply.getheader("Retry-After")
        if not (reply.status == 200 or is_away or is_forgotten):
            self.note(worker, f"{path} gave {reply.status} {content[:200]}")
        return reply.status, content

    def note(self, worker, fault):
        number, now = self.site.rig.workers.index(worker), time.strftime("%X", time.gmtime())
        self.bad.append(f"{now} UTC, worker {number}: {fault}")

    def is_served_by(self, worker):
        return self.post("/v1/predict", {"user": "user0"}, worker)[0] == 200


def is_running(worker):
    try:
        return Path(f"/proc/{worker.process.pid}/stat").read_text().split()[2] not in "TZ"
    except OSError:
        return False


class Asker(Way):
    def __init__(self, client, users):
        super().__init__(pause=0.03)
        self.client, self.users = client, users

    def work(self):
        self.client.post("/v1/predict", {"user": f"user{self.client.chance.randrange(self.users)}"})


class Poster(Way):
    """Once events are confirmed, a `predict` must see them or say that it is behind."""

    def __init__(self, client):
        super().__init__(pause=0.5)
        self.client, self.events, self.commands = client, deque(), deque()
        self.confirmed, self.erased = defaultdict(set), set()

    def send(self, events):
        self.events.extend(events)
        return []

    def command(self, command):
        self.commands.append(command)

    def work(self):
        by_user = defaultdict(list)
        for event in drain(self.events):
            by_user[event.user].append(event)
        for user, events in by_user.items():
            for start in range(0, len(events), 500):
                self.insist("/v1/events", [event.record() for event in events[start : start + 500]])
            self.confirmed[user] |= {event.time for event in events if event.domain == "app"}
            if user not in self.erased:
                self.check(user)
        for command in drain(self.commands):
            if command["command"] in ("forget", "remove"):
                self.erased.add(command["user"])
            self.insist("/v1/commands", command)

    def check(self, user):
        worker = self.client.anyone()
        status, content = self.client.post("/v1/predict", {"user": user}, worker)
        reply = json.loads(content) if status == 200 else {"behind": True}
        if not reply.get("behind") and reply["events_seen"] != len(self.confirmed[user]):
            self.client.note(worker, f"saw {reply['events_seen']} of {len(self.confirmed[user])}")

    def insist(self, path, body):
        deadline = time.monotonic() + 400
        while self.client.post(path, body)[0] in (None, 503):
            assert time.monotonic() < deadline
            time.sleep(0.1)
