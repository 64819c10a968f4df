"""The settings of the worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nextpick.schemas.settings import setting


@dataclass(frozen=True)
class WorkerSettings:
    data_dir: Path = setting(Path("nextpick-data/worker"), "This worker's own folder for RocksDB.")
    sources: Path | None = setting(None, "A TOML file that names topics of your own to read too.")
    http_host: str = setting("127.0.0.1", "Address of /metrics, /healthz and /readyz.")
    http_port: int = setting(9464, "Their port.", min=0, max=65_535)
    cache_users: int = setting(20_000, "Users to keep in memory.", min=1)
    checkpoint_seconds: float = setting(1.0, "Time between checkpoints.", min=0.05, max=30)
    session_seconds: float = setting(
        15.0, "Silence after which Kafka gives this worker's partitions away.", min=1, max=300
    )
    expire_idle_days: float | None = setting(
        None, "Erase users who have sent nothing for this long. Off by default.", min=1e-6
    )
    metric_domain: tuple[str, ...] = setting(
        (), "A domain to name in metrics, besides app, call and those of --model and --prior."
    )
    accept_new_inputs: bool = setting(
        False, "Keep the models, and read a recreated input topic from its start."
    )
    log_format: Literal["json", "text"] = setting("json", "Form of the log on standard error.")
    log_level: Literal["info", "warning", "error"] = setting("info", "Least severity to log.")
