"""One run: faults under load, and then the verdict."""

import time

from kafka.admin import ConfigResource

from tests.chaos.faults import Site
from tests.chaos.load import Load
from tests.chaos.verdict import judge
from tests.chaos.ways import Asker, Client, Importer, Poster, Source
from tests.rig import Rig, until
from tests.sources import topics

PARTITIONS, USERS = 6, 300


def disturb(brokers, folder, plan, seed, without="", events=0, rate=1000, say=print):
    """`plan` picks the faults from their names."""
    with Rig(brokers.address, folder, PARTITIONS).create() as rig:
        eager = {"segment.ms": "5000", "min.cleanable.dirty.ratio": "0.2"}
        with rig.admin() as admin:
            admin.alter_configs([ConfigResource("topic", rig.topics.state, eager)])
        site = Site(brokers, rig, seed, without)
        client, importer, source = Client(site), Importer(rig), Source(rig)
        ways = {"import": importer, "http": Poster(client), "source": source}
        load, asker = Load(rig, seed, USERS, rate, ways, site.is_quiet), Asker(client, USERS)
        site.flags = [source.flag]
        site.resize(2)
        threads = [load, importer, ways["http"], asker]
        for thread in threads:
            thread.start()
        try:
            faults = site.faults()
            for number, name in enumerate(plan(sorted(faults)), 1):
                site.is_quiet.clear()
                time.sleep(1 + 2 * site.chance.random())
                assert load.is_alive(), "the harness's own publisher has stopped"
                now = time.strftime("%X", time.gmtime())
                say(f"{now} UTC, fault {number}: {name}, after {load.events:,} events")
                faults[name]()
                site.steady()
                until(lambda: all(map(client.is_served_by, site.workers.values())), what="the API")
            if load.events < events:
                site.is_quiet.clear()
                until(lambda: load.events >= events, 3600, "the load")
            for way in (*threads, source):
                way.finish()
            topics.settle(rig, source.topic, seconds=180)
        finally:
            brokers.plugged.set()
            for thread in threads:
                thread.stopping.set()
            for number, worker in enumerate(rig.workers):
                (folder / f"worker{number}.log").write_text(worker.log)
        say(f"imports: {dict(importer.runs)}; HTTP statuses: {dict(client.statuses)}")
        say(f"slowest 503 to a predict: {client.slowest_503:.2f} s", *client.bad[:20], sep="\n")
        say(verdict := judge(rig, load, len(client.bad)))
        return verdict
