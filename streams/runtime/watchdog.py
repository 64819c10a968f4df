"""Notices a worker that gets nowhere although Kafka answers, whatever the cause."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from nextpick.streams.kafka.cluster import Cluster, Unreachable

PATIENCE_SECONDS = 60  # Longer than a rebalance, or any one request to Kafka.


class Stalled(Exception):
    """The clients that the worker has will not bring it back."""


class Watchdog:
    def __init__(self, cluster: Cluster, is_well: Callable[[], bool]) -> None:
        self._cluster, self._is_well = cluster, is_well
        self._idle = 0  # In turns rather than by the clock, as a frozen process has not tried.

    def progressed(self) -> None:
        """For work that goes on while the worker is not yet well."""
        self._idle = 0

    async def run(self) -> None:
        """Raises `Stalled`."""
        while True:
            await asyncio.sleep(1)
            self._idle = 0 if self._is_well() else self._idle + 1
            if self._idle >= PATIENCE_SECONDS:
                self._idle = 0
                with suppress(Unreachable):
                    await asyncio.to_thread(self._cluster.inspect)
                    if not self._is_well():
                        raise Stalled(f"no progress for {PATIENCE_SECONDS} s, though Kafka answers")
