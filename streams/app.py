"""The Faust application: its topics and its table. `agents` has the agents that work on them."""

from collections.abc import Collection
from pathlib import Path
from typing import cast

from nextpick.streams.kafka.topics import Topics
from nextpick.streams.runtime.extensions import BatchApp, PartitionedTable

NO_API = "none://worker"  # In place of a URL.


class App(BatchApp):
    """`url` is where the other workers reach this one's HTTP API."""

    def __init__(self, prefix: str, folder: Path, url: str, sources: Collection[str] = ()) -> None:
        super().__init__(
            prefix, datadir=folder, tabledir=folder.absolute() / "tables", canonical_url=url
        )
        names = Topics.under(prefix)
        # One stream of all three, so that a command sees the events that came before it.
        self.inputs = self.topic(names.usage, names.calls, names.commands, value_serializer="raw")
        self.imports = self.topic(names.imports, value_serializer="raw")
        self.sources = self.topic(*sources, value_serializer="raw") if sources else None
        changelog = self.topic(names.state, value_serializer="raw")
        self.users = cast(PartitionedTable, self.Table("users", changelog_topic=changelog))
