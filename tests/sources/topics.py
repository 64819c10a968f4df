"""Source topics on a rig's broker."""

from contextlib import closing

from kafka import KafkaConsumer, TopicPartition
from msgspec.structs import replace

from nextpick.models.user import export
from tests.rig import stored_profile, until

PARTITIONS = 5


def create(rig, name):
    topic = f"{rig.prefix}-{name}"
    with rig.admin() as admin:
        admin.create_topics({topic: {"num_partitions": PARTITIONS, "replication_factor": 1}})
        admin.wait_for_topics([topic])
    return topic


def flag(rig, *texts):
    (path := rig.folder / "sources.toml").write_text("\n".join(texts))
    return f"--sources={path}"


def scatter(rig, topic, values, **options):
    """With no keys, and in turn over the partitions."""
    for number, value in enumerate(values):
        rig.producer.send(topic, value, partition=number % PARTITIONS, **options)
    rig.producer.flush()


def unread(rig, *topics):
    """Records beyond the offsets that the workers have committed."""
    places = [TopicPartition(topic, n) for topic in topics for n in range(PARTITIONS)]
    group = f"{rig.prefix}.sources"
    with closing(KafkaConsumer(bootstrap_servers=rig.brokers, group_id=group)) as reader:
        ends = reader.end_offsets(places)
        return sum(end - (reader.committed(at) or 0) for at, end in ends.items())


def settle(rig, *topics, seconds=90):
    until(lambda: not unread(rig, *topics), seconds, "the sources to be read")
    rig.settle(seconds)


def journal(table, user):
    """All that is held about a user, but for their name."""
    return [replace(line, user="") for line in export.lines(stored_profile(table, user))]
