"""What a plain domain made of its journal's tail. With it, a load makes no pass of the network."""

from msgspec import Struct


class Shortcut(Struct, array_like=True, gc=False):
    signature: int
    newest: float
    steps: bytes
    lessons: bytes
