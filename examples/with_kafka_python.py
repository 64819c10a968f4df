"""Publish an event and print the list that follows. Usage: with_kafka_python.py [HOST:PORT]"""

import json
import sys
import time

from kafka import KafkaConsumer, KafkaProducer

brokers = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:9092"

producer = KafkaProducer(bootstrap_servers=brokers)
event = {"user": "u1", "timestamp": time.time(), "item": "org.mail"}
sent = producer.send("nextpick.usage", json.dumps(event).encode(), key=b"u1").get(timeout=30)

consumer = KafkaConsumer(
    "nextpick.predictions", bootstrap_servers=brokers, auto_offset_reset="earliest"
)
for record in consumer:
    prediction = json.loads(record.value)
    if prediction["id"] == f"{sent.topic}:{sent.partition}:{sent.offset}":
        print(prediction["items"])
        break
