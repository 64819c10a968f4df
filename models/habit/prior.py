"""A prior: a network for each moment, in a file.

The file is `_MAGIC`, a format byte, `_Content` as MessagePack, and the content's checksum.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_digest

from nextpick.models.habit import format1
from nextpick.models.habit.simd import WIDTH, Array, aligned
from nextpick.models.habit.state import LAYOUT, Room, blank
from nextpick.models.habit.weights import (
    INPUTS,
    LABELS,
    NETWORK,
    READOUT,
    WEIGHTS,
    Inputs,
    Schedule,
    by_name,
    matrices,
    preconditioners,
)
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.records import APP, CALL

FORMAT = b"\2"
FOLDER = Path(__file__).parent / "priors"

_MAGIC = b"nextpick prior\n"
_LARGEST_FILE, _LARGEST_WEIGHT = 2**24, 1000
_SHIPPED = {domain: str(FOLDER / f"{domain}.prior") for domain in (APP, CALL)}
_GENERAL = str(FOLDER / "general.prior")


class _Content(msgspec.Struct):
    inputs: Inputs
    schedules: tuple[Schedule, Schedule]
    weights: bytes  # Little-endian float32, in the shapes that `inputs` gives.


class Prior(NamedTuple):
    nets: Array
    checksum: int
    prefix: bytes  # How a state starts that was saved under these features and this prior.
    blank: bytearray  # The state of every user who has no events. It has no room for one.


def write_prior(nets: Array, path: Path) -> None:
    weights = b"".join(net.tobytes()[: WEIGHTS.itemsize] for net in nets)
    now, ahead = (Schedule(*values) for values in nets["schedule"].tolist())
    content = msgspec.msgpack.encode(_Content(INPUTS, (now, ahead), weights))
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(_MAGIC + FORMAT + content + xxh3_64_digest(content))
    partial.replace(path)
    read_prior.cache_clear()


def prior_for(path: str, domain: str) -> Prior:
    """The prior at `path` or, without one, the shipped one for the domain."""
    return read_prior(path or _SHIPPED.get(domain, _GENERAL))


@cache
def read_prior(path: str) -> Prior:
    try:
        with Path(path).open("rb") as file:
            magic, version, rest = file.read(len(_MAGIC)), file.read(1), file.read(_LARGEST_FILE)
    except OSError as error:
        raise NextpickError(f"cannot read the prior {path}: {error.strerror}") from None
    later = NextpickError(f"the prior {path} is from a later release: upgrade nextpick")
    damaged = NextpickError(f"the prior {path} is damaged: copy it again, or train a new one")
    if magic != _MAGIC:
        raise NextpickError(f"{path} is not a prior: make one with `nextpick train`")
    if version > FORMAT:
        raise later
    body, digest = rest[:-8], rest[-8:]
    if digest != xxh3_64_digest(body):
        raise damaged
    try:
        content = (
            msgspec.msgpack.decode(body, type=_Content)
            if version == FORMAT
            else _Content(format1.INPUTS, format1.SCHEDULES, body)
        )
        nets = _networks(content)
    except (msgspec.DecodeError, ValueError):
        raise damaged from None
    if any(set(theirs) - set(ours) for theirs, ours in zip(content.inputs, INPUTS, strict=True)):
        raise later
    checksum = int.from_bytes(digest)
    return Prior(nets, checksum, LAYOUT + checksum.to_bytes(8, "little"), blank(checksum, Room()))


def _networks(content: _Content) -> Array:
    """In today's shapes. Features that the prior does not know get no weight, and no adaptation."""
    if not (np.abs(np.frombuffer(content.weights, "<f4")) < _LARGEST_WEIGHT).all():
        raise ValueError
    old = np.frombuffer(content.weights, content.inputs.weights_type()).reshape(2)
    nets, labels = aligned(NETWORK, 2), content.inputs.labels()
    nets["head_bias"], nets["schedule"] = old["head_bias"], list(map(tuple, content.schedules))
    for layer in ("heads", "from_item", "from_bucket"):
        nets[layer] = by_name(old[layer], -2, labels[layer], LABELS[layer])
    order = labels["readout"], LABELS["readout"]
    nets["readout"] = by_name(old["readout"].reshape(2, -1), 1, *order).reshape(2, READOUT, WIDTH)
    square = by_name(by_name(matrices(old["preconditioner"]), 1, *order), 2, *order)
    nets["preconditioner"] = preconditioners(square)
    return nets
