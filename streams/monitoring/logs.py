"""The worker's log. No line holds a user's data or a secret."""

import json
import logging
import traceback
from datetime import UTC, datetime

from nextpick.streams.settings import WorkerSettings


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text can quote an input, so only its type and place are kept.
            line["error"] = type(error).__name__
            line["traceback"] = "".join(traceback.format_tb(error.__traceback__))
        return json.dumps(line) if self._as_json else " ".join(line.values())


def start_logging(settings: WorkerSettings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(settings.log_format == "json"))
    level = getattr(logging, settings.log_level.upper())
    # Below a warning, the Kafka clients log keys and values.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("nextpick").setLevel(level)
    for name in ("app", "runtime.extensions"):  # Faust's services log under these names.
        logging.getLogger(f"nextpick.streams.{name}").setLevel(logging.WARNING)
    # These repeat, many times a second, faults that the worker reports once.
    for name in ("aiokafka", "kafka", "asyncio"):
        logging.getLogger(name).propagate = False
        logging.getLogger(name).addHandler(logging.NullHandler())
