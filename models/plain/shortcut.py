"""What a plain domain made of its journal's tail. With it, a load makes no pass of the network."""

from msgspec import Struct


class Shortcut(Struct, array_like=True, gc=False):
    count: int = 0  # Of the tail's events.
    newest: float = 0.0
    steps: bytearray = bytearray()
    lessons: bytearray = bytearray()  # It may have room to spare.
