"""The stored form of a profile: a format byte, then MessagePack in a checksummed zstd frame."""

import msgspec

from nextpick.models.config import ModelConfig
from nextpick.models.user.blobs import Blobs, compress, decompress, encode, unreadable
from nextpick.models.user.profile import Profile, ProfileState
from nextpick.schemas.errors import NextpickError

FORMAT = 4

_decode = msgspec.msgpack.Decoder(ProfileState).decode
_decode_whole = msgspec.msgpack.Decoder(tuple[bytes, dict[int, bytes], float]).decode


def pack(state: ProfileState) -> bytes:
    """All but the blobs and the time of the last `forget`."""
    return bytes([FORMAT]) + compress(encode(state))


def unpack(snapshot: bytes | memoryview) -> ProfileState:
    """Raises `Refusal` for a damaged snapshot, and `NextpickError` for a later release's."""
    content = decompress(memoryview(snapshot)[1:])
    require_known(snapshot[0])
    try:
        return _decode(content)
    except msgspec.DecodeError:
        raise unreadable() from None


def dump(profile: Profile) -> bytes:
    """The whole profile. Equal profiles give equal bytes."""
    numbers = (number for domain in profile.domains.values() for number in domain.blob_numbers())
    blobs = {number: profile.blobs.packed(number) for number in numbers}
    return bytes([FORMAT]) + compress(encode((pack(profile.state()), blobs, profile.forgotten)))


def load(user: str, config: ModelConfig, whole: bytes) -> Profile:
    """Continue from `dump`, which may have run with other models. Raises as `unpack` does."""
    content = decompress(memoryview(whole)[1:])
    require_known(whole[0])
    snapshot, blobs, forgotten = _decode_whole(content)
    state = unpack(snapshot)
    profile = Profile(user, config, state, Blobs(state.blobs, blobs.get), forgotten)
    profile.settle()
    return profile


def require_known(version: int) -> None:
    if version > FORMAT:
        raise NextpickError(
            f"the stored state has format {version}, and this release reads up to {FORMAT}: "
            "upgrade nextpick"
        )
