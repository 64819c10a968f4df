"""Publish a call, then ask whom to call now. Usage: with_confluent_kafka.py [HOST:PORT]"""

import json
import sys
import time
import uuid

from confluent_kafka import Consumer, Producer

brokers = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:9092"

# librdkafka partitions by CRC32 unless told otherwise, and nextpick would have to forward.
producer = Producer({"bootstrap.servers": brokers, "partitioner": "murmur2_random"})
now = {"user": "u1", "timestamp": time.time()}
call = now | {"contact": "c7", "direction": "missed"}
producer.produce("nextpick.calls", json.dumps(call), "u1")
producer.flush()
request = now | {"command": "predict", "domain": "call", "k": 5, "id": uuid.uuid4().hex}
producer.produce("nextpick.commands", json.dumps(request), "u1")
producer.flush()

consumer = Consumer(
    {"bootstrap.servers": brokers, "group.id": request["id"], "auto.offset.reset": "earliest"}
)
consumer.subscribe(["nextpick.predictions"])
while True:
    record = consumer.poll(1)
    if record and not record.error():
        prediction = json.loads(record.value())
        if prediction.get("request_id") == request["id"]:
            print(prediction["items"])
            break
consumer.close()
