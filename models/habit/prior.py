"""A prior: the network's weights for both moments, in a file.

The file is `_MAGIC`, a format byte, the weights as little-endian float32, and their checksum.
"""

from functools import cache
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_digest

from nextpick.models.habit.network import NETWORK
from nextpick.models.habit.simd import Array, aligned
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.records import APP, CALL

FORMAT = b"\1"

_MAGIC = b"nextpick prior\n"
_SIZE = 2 * NETWORK.itemsize
_LARGEST_WEIGHT = 1000
_FOLDER = Path(__file__).parent / "priors"
_SHIPPED = {domain: str(_FOLDER / f"{domain}.prior") for domain in (APP, CALL)}
_GENERAL = str(_FOLDER / "general.prior")


def write_prior(nets: Array, path: Path) -> None:
    weights = nets.tobytes()
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(_MAGIC + FORMAT + weights + xxh3_64_digest(weights))
    partial.replace(path)
    read_prior.cache_clear()


def prior_for(path: str, domain: str) -> tuple[Array, int]:
    """The prior at `path` or, without one, the shipped one for the domain, and its checksum."""
    return read_prior(path or _SHIPPED.get(domain, _GENERAL))


@cache
def read_prior(path: str) -> tuple[Array, int]:
    try:
        with Path(path).open("rb") as file:
            magic, version = file.read(len(_MAGIC)), file.read(1)
            weights, checksum = file.read(_SIZE), file.read(9)
    except OSError as error:
        raise NextpickError(f"cannot read the prior {path}: {error.strerror}") from None
    if magic != _MAGIC:
        raise NextpickError(f"{path} is not a prior: make one with `nextpick train`")
    if version > FORMAT:
        raise NextpickError(f"the prior {path} is from a later release: upgrade nextpick")
    intact = version == FORMAT and checksum == xxh3_64_digest(weights)
    if not (intact and (np.abs(np.frombuffer(weights, "<f4")) < _LARGEST_WEIGHT).all()):
        raise NextpickError(f"the prior {path} is damaged: copy it again, or train a new one")
    nets = aligned(NETWORK, 2)
    nets[:] = np.frombuffer(weights, NETWORK)
    return nets, int.from_bytes(checksum)
