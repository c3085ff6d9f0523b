"""The values and errors that the extension module makes."""
from __future__ import annotations

import os
from datetime import timedelta
from typing import NamedTuple, Union

Word = Union[str, bytes, bytearray, memoryview, int, float]
Duration = Union[float, timedelta]


class Error(Exception):
    """The base of this package's errors."""


class StoreError(Error):
    """The store cannot be reached: it is missing, of another format, not shared with this user, or closed."""


class CommandError(Error):
    """A command's error reply."""

    @property
    def code(self) -> str:
        """Its first word, such as WRONGTYPE or OOM."""
        return str(self).partition(" ")[0]


class LockTimeout(Error):
    """Somebody else still held the lock when the wait ended."""


class LockLost(Error):
    """The lock has expired, so somebody else may have taken it."""


class Quota(NamedTuple):
    """The verdict on a hit, which is true if the hit is allowed. Times are in seconds."""

    allowed: bool
    remaining: int
    wait: float
    reset: float

    def __bool__(self) -> bool:
        return self.allowed


def failure(text: str) -> Error:
    """The exception for one of libshmdis's errors, of which only a command's starts with a code."""
    error = CommandError(text)
    return error if error.code.isupper() else StoreError(text)


def encode(value: object) -> bytes | bytearray | memoryview:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return value
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, float):
        return float.__repr__(value).encode()
    if isinstance(value, int) and not isinstance(value, bool):
        return b"%d" % value
    raise TypeError(f"expected str, bytes, int or float, not {type(value).__name__}")


def locate(directory: str | os.PathLike[str]) -> bytes:
    """A path that later handles will find even if the working directory has changed."""
    return os.fsencode(os.path.abspath(directory))
