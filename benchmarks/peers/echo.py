"""A stock Faust agent that only sends each record on. Arguments: BROKERS PREFIX FOLDER."""

import asyncio
import sys

import faust
import uvloop

if __name__ == "__main__":
    brokers, prefix, folder = sys.argv[1:]
    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    app = faust.App(
        prefix,
        broker=f"kafka://{brokers}",
        datadir=folder,
        web_enabled=False,
        topic_disable_leader=True,
        stream_buffer_maxsize=100_000,
        cython_optimizations=True,
    )

    @app.agent(app.topic(f"{prefix}.usage", key_serializer="raw", value_serializer="raw"))
    async def echo(stream):
        output = f"{prefix}.predictions"
        async for events in stream.take_events(500, within=0.005):
            for event in events:
                partition = event.message.partition
                await app.producer.send(output, event.key, event.value, partition, None, None)

    faust.Worker(app, loop=loop, loglevel="ERROR", quiet=True).execute_from_commandline()
