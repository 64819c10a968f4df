"""Up to three workers on loopback, and the faults that can befall them and their brokers."""

import os
import random
import resource
import shutil
import signal
import threading
import time
from contextlib import suppress
from functools import partial

from nextpick.deploy.broker import free_port
from tests.chaos.rigged import STEPS
from tests.chaos.ways import TOKEN
from tests.rig import until


class Site:
    """Worker 0 reaches Kafka through the cables. Each fault returns once it is over."""

    def __init__(self, brokers, rig, seed, without):
        self.brokers, self.rig, self.without = brokers, rig, without
        self.chance = random.Random(seed)
        self.workers, self.flags, self.thaws = {}, [], 0
        self.is_quiet = threading.Event()  # Holds the load back until the next fault.

    def start(self, slot, *flags):
        folder, api_port = self.rig.folder / f"slot{slot}", free_port()
        flags = [f"--cache-users={self.chance.choice([6, 30, 1000])}", *self.flags, *flags]
        flags += [f"--api-port={api_port}"] + [f"--brokers={self.brokers.by_cable}"] * (slot == 0)
        env = os.environ | {"CHAOS_FOLDER": str(folder), "CHAOS_WITHOUT": self.without}
        env |= {"NEXTPICK_API_TOKEN": TOKEN}
        worker = self.rig.worker(*flags, disk=folder.name, module="tests.chaos.rigged", env=env)
        worker.api_port = api_port
        self.workers[slot] = worker

    def steady(self):
        def shared():
            shares = [worker.ready().metric("partitions") for worker in self.workers.values()]
            return sum(shares) == self.rig.partitions and all(shares)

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

    def set_trap(self, slot, step, how):
        trap = self.workers[slot].folder / "trap"
        draft = trap.with_suffix(".new")
        draft.write_text(f"{step} {how.name}")
        return draft.rename(trap)

    def spring(self, slot, step, how):
        trap = self.set_trap(slot, step, how)
        until(lambda: not trap.exists(), what=f"step {step}")

    def outlast(self, slot):
        """Wait until the others have taken this worker's partitions and moved on."""
        others = [worker for other, worker in self.workers.items() if other != slot]
        until(lambda: sum(worker.metric("partitions") for worker in others) == self.rig.partitions)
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

    def freeze(self, step=None, before_thaw=None):
        self.resize(max(2, len(self.workers)))
        slot = self.anyone()
        if step:
            self.spring(slot, step, signal.SIGSTOP)
        else:
            self.workers[slot].process.send_signal(signal.SIGSTOP)
        self.outlast(slot)
        if before_thaw:
            before_thaw(slot)
        self.thaws += 1
        self.workers[slot].process.send_signal(signal.SIGCONT)
        return slot

    def freeze_then_die(self):
        """It wakes only to commit, and few later events make the new owner write over that."""

        def go_quiet(slot):
            self.is_quiet.set()
            self.set_trap(slot, "committed", signal.SIGKILL)
            time.sleep(2)

        slot = self.freeze("delivered", go_quiet)
        self.workers[slot].wait()
        self.is_quiet.clear()
        time.sleep(0.3)
        self.is_quiet.set()
        time.sleep(2)
        self.start(slot)

    def stall(self):
        worker = self.workers[self.anyone()]
        before = worker.metric("restarts_total", cause="stall")
        worker.process.send_signal(signal.SIGUSR1)
        until(lambda: worker.metric("restarts_total", cause="stall") > before, what="new clients")

    def kill_broker(self):
        """Of several brokers, it stays away until the others have taken over."""
        node = self.chance.choice(self.brokers.nodes)
        node.kill()
        time.sleep(self.chance.uniform(0, 15) * (len(self.brokers.nodes) > 1))
        node.start()

    def kill_all_brokers(self):
        for node in self.brokers.nodes:
            node.kill()
        self.brokers.start(self.brokers.nodes)

    def restart_broker(self):
        node = self.chance.choice(self.brokers.nodes)
        node.stop()
        node.start()

    def freeze_broker(self):
        process = self.chance.choice(self.brokers.nodes).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(self.chance.uniform(5, 15))
        process.send_signal(signal.SIGCONT)

    def cut_off(self):
        self.resize(max(2, len(self.workers)))
        self.brokers.plugged.clear()
        self.outlast(0)
        self.brokers.plugged.set()

    def break_connections(self):
        for _ in range(10):
            self.chance.choice(self.brokers.cables).breaks += self.chance.randrange(1, 8)
            time.sleep(0.3)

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
        self.damage(self.workers[0].folder.glob(f"tables/*/{pattern}"))
        self.start(0)

    def corrupt_while_serving(self):
        """With few users in memory, and a sweep for idle ones that iterates over the store."""
        self.resize(1)
        self.workers[0].stop()
        self.start(0, "--cache-users=6", "--expire-idle-days=36500")
        worker = self.workers[0].ready()

        def is_rebuilt():
            self.damage(worker.folder.glob("tables/*/*.sst"))
            time.sleep(1)
            return worker.metric("restarts_total", cause="store")

        until(is_rebuilt, what="the damage to be found")

    def damage(self, files):
        for file in files:
            with suppress(FileNotFoundError), file.open("r+b") as content:
                size = content.seek(0, os.SEEK_END)
                for at in (self.chance.randrange(size) for _ in range(20 * bool(size))):
                    flipped = os.pread(content.fileno(), 1, at)[0] ^ 0xFF
                    os.pwrite(content.fileno(), bytes([flipped]), at)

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
            *(self.freeze, self.freeze_then_die, self.stall, self.cut_off, self.break_connections),
            *(self.kill_broker, self.restart_broker, self.freeze_broker, self.compacted_changelog),
            *[self.kill_all_brokers] * (len(self.brokers.nodes) > 1),
            *(self.empty_disk, self.stale_disk, self.full_disk),
            *(self.corrupt_disk, self.corrupt_while_serving),
        )
        return {fault.__name__: fault for fault in plain} | {
            f"{fault.__name__}_{step}": partial(fault, step)
            for fault in (self.kill, self.freeze)
            for step in STEPS
        }
