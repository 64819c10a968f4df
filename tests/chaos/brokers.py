"""A Kafka cluster on loopback. Each broker can also be reached through a cable that can fail."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from nextpick.deploy.broker import LocalKafka, free_port, new_cluster_id
from nextpick.deploy.relay import HOST, Relay


class Cable(Relay):
    """While unplugged it holds the bytes, and delivers them late, as a network does."""

    def __init__(self, port, target, plugged):
        super().__init__(port, target)
        self.plugged = plugged
        self.breaks = 0  # How many of the next deliveries are lost, and their connections too.

    def deliver(self, sink, chunk):
        self.plugged.wait()
        if self.breaks > 0:
            self.breaks -= 1
            raise ConnectionResetError
        sink.sendall(chunk)


class Brokers:
    def __init__(self, folder, count):
        self.plugged = threading.Event()
        self.plugged.set()
        self.nodes, self.cables = [], []
        controllers = {number: f"{HOST}:{free_port()}" for number in range(1, count + 1)}
        replicas, listeners = min(count, 3), ("CONTROLLER", "PLAINTEXT", "CABLE")
        shared = {
            "cluster.id": new_cluster_id(),
            "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in controllers.items()),
            "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in listeners),
            "log.cleaner.backoff.ms": 1000,
            "min.insync.replicas": max(1, replicas - 1),
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": max(1, replicas - 1),
            "transaction.state.log.num.partitions": count,
            "leader.imbalance.check.interval.seconds": 10,
        }
        for number, controller in controllers.items():
            port, inner, outer = free_port(), free_port(), free_port()
            direct = f"PLAINTEXT://{HOST}:{port}"
            own = {
                "node.id": number,
                "listeners": f"{direct},CABLE://{HOST}:{inner},CONTROLLER://{controller}",
                "advertised.listeners": f"{direct},CABLE://{HOST}:{outer}",
            }
            self.nodes.append(LocalKafka(folder / f"kafka{number}", port, shared | own))
            self.cables.append(Cable(outer, inner, self.plugged))
        self.address = ",".join(node.address for node in self.nodes)
        self.by_cable = ",".join(f"{HOST}:{cable.server_address[1]}" for cable in self.cables)

    def start(self, nodes):
        """Together, as none is ready before most of the cluster is."""
        with ThreadPoolExecutor() as threads:
            list(threads.map(LocalKafka.start, nodes))

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            stack.callback(self._kill)
            self.start(self.nodes)
            for cable in self.cables:
                stack.enter_context(cable.running())
            yield self

    def _kill(self):
        for node in self.nodes:
            with suppress(AttributeError):  # It was never started.
                node.kill()
