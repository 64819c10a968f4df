"""The stored form of a profile: a version byte, then MessagePack in a checksummed zstd frame."""

import msgspec
import zstandard

from nextpick.models.config import ModelConfig
from nextpick.models.registry import MODELS
from nextpick.models.user.profile import Profile, ProfileState
from nextpick.schemas.errors import NextpickError, Refusal

FORMAT = 1

_encode = msgspec.msgpack.Encoder(order="deterministic").encode
_decode = msgspec.msgpack.Decoder(ProfileState).decode
_compress = zstandard.ZstdCompressor(level=-1, write_checksum=True).compress
_decompress = zstandard.ZstdDecompressor().decompress


def dump(profile: Profile) -> bytes:
    return bytes([FORMAT]) + _compress(_encode(profile.state()))


def load(user: str, config: ModelConfig, snapshot: bytes) -> Profile:
    """Raises `Refusal` for a damaged snapshot, and `NextpickError` for a later release's."""
    try:
        content = _decompress(snapshot[1:])
        require_known(snapshot[0])
        state = _decode(content)
    except (zstandard.ZstdError, msgspec.DecodeError):
        raise unreadable() from None
    if any(n not in MODELS and ":" not in n for d in state.domains.values() for n in d.models):
        raise NextpickError("the stored state has a model of a later release: upgrade nextpick")
    return Profile(user, config, state)


def unreadable() -> Refusal:
    return Refusal("unreadable_state", "this user's stored state is damaged: `forget` resets it")


def require_known(version: int) -> None:
    if version > FORMAT:
        raise NextpickError(
            f"the stored state has format {version}, and this release reads up to {FORMAT}: "
            "upgrade nextpick"
        )
