"""A broker and up to three workers on loopback, and the faults that can befall them."""

import os
import random
import resource
import shutil
import signal
import threading
import time
from contextlib import contextmanager
from functools import partial

from kafka.admin import ConfigResource

from nextpick.deploy.broker import LocalKafka, free_port
from nextpick.deploy.relay import HOST, Relay
from tests.chaos.load import Load
from tests.chaos.rigged import STEPS
from tests.rig import Rig, until

SESSION_SECONDS = 4
PARTITIONS = 6


class Cable(Relay):
    """While unplugged it holds the bytes, and delivers them late, as a network does."""

    def __init__(self, port, target):
        super().__init__(port, target)
        self.plugged = threading.Event()
        self.plugged.set()

    def deliver(self, sink, chunk):
        self.plugged.wait()
        sink.sendall(chunk)


class Site:
    """Worker 0 reaches Kafka through the cable. Each fault returns once it is over."""

    def __init__(self, broker, cable, rig, seed, without):
        self.broker, self.cable, self.rig, self.without = broker, cable, rig, without
        self.chance = random.Random(seed)
        self.workers = {}

    def start(self, slot):
        folder = self.rig.folder / f"slot{slot}"
        flags = [f"--cache-users={self.chance.choice([6, 30, 1000])}"]
        flags += [f"--brokers={HOST}:{self.cable.server_address[1]}"] * (slot == 0)
        env = os.environ | {"CHAOS_FOLDER": str(folder), "CHAOS_WITHOUT": self.without}
        worker = self.rig.worker(*flags, disk=folder.name, module="tests.chaos.rigged", env=env)
        self.workers[slot] = worker

    def steady(self):
        def shared():
            shares = [worker.ready().metric("partitions") for worker in self.workers.values()]
            return sum(shares) == PARTITIONS and all(shares)

        until(shared, 180, "the workers to share the partitions")

    def resize(self, count):
        for slot in range(3):
            if slot < count and slot not in self.workers:
                self.start(slot)
            elif slot >= count and slot in self.workers:
                assert self.workers.pop(slot).stop() == 0
        self.steady()

    def anyone(self):
        return self.chance.choice(sorted(self.workers))

    def spring(self, slot, step, how):
        trap = self.workers[slot].folder / "trap"
        draft = trap.with_suffix(".new")
        draft.write_text(f"{step} {how.name}")
        draft.rename(trap)
        until(lambda: not trap.exists(), what=f"step {step}")

    def outlast(self, slot):
        """Wait until the others have taken this worker's partitions and moved on."""
        others = [worker for other, worker in self.workers.items() if other != slot]
        until(lambda: sum(worker.metric("partitions") for worker in others) == PARTITIONS)
        time.sleep(2 + self.chance.random())

    def kill(self, step=None):
        slot = self.anyone()
        if step:
            self.spring(slot, step, signal.SIGKILL)
        self.workers[slot].kill()
        self.start(slot)

    def kill_in_recovery(self):
        slot = self.anyone()
        self.workers[slot].kill()
        shutil.rmtree(self.workers[slot].folder)
        self.start(slot)
        until(lambda: list(self.workers[slot].folder.glob("tables/*.db")))
        self.workers[slot].kill()
        self.start(slot)

    def terminate(self, slot=None):
        slot = self.anyone() if slot is None else slot
        assert self.workers[slot].stop() == 0
        self.start(slot)

    def rolling_restart(self):
        self.resize(3)
        for slot in range(3):
            self.terminate(slot)
            self.steady()

    def scale(self):
        for count in (1, 3, 1, 2):
            self.resize(count)

    def freeze(self, step=None):
        self.resize(max(2, len(self.workers)))
        slot = self.anyone()
        if step:
            self.spring(slot, step, signal.SIGSTOP)
        else:
            self.workers[slot].process.send_signal(signal.SIGSTOP)
        self.outlast(slot)
        self.workers[slot].process.send_signal(signal.SIGCONT)

    def kill_broker(self):
        self.broker.kill()
        self.broker.start()

    def cut_off(self):
        self.resize(max(2, len(self.workers)))
        self.cable.plugged.clear()
        self.outlast(0)
        self.cable.plugged.set()

    def empty_disk(self):
        slot = self.anyone()
        self.workers[slot].kill()
        shutil.rmtree(self.workers[slot].folder)
        self.start(slot)

    def stale_disk(self):
        self.resize(1)
        folder, copy = self.workers[0].folder, self.rig.folder / "copy"
        self.workers[0].stop()
        shutil.copytree(folder, copy)
        self.start(0)
        self.steady()
        time.sleep(3)
        self.workers[0].kill()
        shutil.rmtree(folder)
        copy.rename(folder)
        self.start(0)

    def corrupt_disk(self):
        self.resize(1)
        self.workers[0].stop()
        pattern = self.chance.choice(["*.sst", "*.sst", "MANIFEST-*", "CURRENT"])
        for file in self.workers[0].folder.glob(f"tables/*/{pattern}"):
            content = bytearray(file.read_bytes())
            for _ in range(20):
                content[self.chance.randrange(len(content))] ^= 0xFF
            file.write_bytes(content)
        self.start(0)

    def full_disk(self):
        """No file can grow, which is how a full disk looks to the process."""
        slot = self.anyone()
        worker = self.workers[slot]
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        assert worker.wait(180) == 1 and "cannot use --data-dir" in worker.lines[-1], worker.log
        self.start(slot)

    def compacted_changelog(self):
        """Recover on an empty disk from a changelog that has holes where Kafka cleaned it."""

        def has_holes():
            offsets = [r.offset for r in self.rig.records("state") if r.partition == 0]
            return len(offsets) < offsets[-1] / 2

        until(has_holes, 180, "compaction")
        self.resize(1)
        self.empty_disk()

    def faults(self):
        plain = (
            *(self.kill, self.kill_in_recovery, self.terminate, self.rolling_restart, self.scale),
            *(self.freeze, self.kill_broker, self.cut_off, self.empty_disk, self.stale_disk),
            *(self.corrupt_disk, self.full_disk, self.compacted_changelog),
        )
        return {fault.__name__: fault for fault in plain} | {
            f"{fault.__name__}_{step}": partial(fault, step)
            for fault in (self.kill, self.freeze)
            for step in STEPS
        }


@contextmanager
def broker_and_cable(folder):
    port, inner, outer = free_port(), free_port(), free_port()
    listeners = "CONTROLLER", "PLAINTEXT", "CABLE"
    properties = {
        "listeners": f"PLAINTEXT://{HOST}:{port},CABLE://{HOST}:{inner}",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port},CABLE://{HOST}:{outer}",
        "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in listeners),
        "log.cleaner.backoff.ms": "1000",
    }
    cable = Cable(outer, inner)
    with LocalKafka(folder / "kafka", port, properties) as broker, cable.running():
        yield broker, cable


def disturb(broker, cable, folder, plan, seed, without="", events=0, rate=1000, say=print):
    """Run the faults that `plan` picks from the names, under load, and judge the outcome."""
    with Rig(broker.address, folder, PARTITIONS).create() as rig:
        eager = {"segment.ms": "5000", "min.cleanable.dirty.ratio": "0.2"}
        with rig.admin() as admin:
            admin.alter_configs([ConfigResource("topic", rig.topics.state, eager)])
        site, load = Site(broker, cable, rig, seed, without), Load(rig, seed, 300, rate)
        site.resize(2)
        load.start()
        try:
            faults = site.faults()
            for number, name in enumerate(plan(sorted(faults)), 1):
                time.sleep(1 + 2 * site.chance.random())
                say(f"fault {number}: {name}, after {load.events:,} events")
                faults[name]()
                site.steady()
            until(lambda: load.events >= events, 3600, "the load")
        finally:
            cable.plugged.set()
            load.finish()
        rig.settle(180)
        return load.verdict()
