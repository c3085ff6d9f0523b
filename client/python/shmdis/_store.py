from __future__ import annotations

import os
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, AnyStr, Generic, Literal, overload

from . import _native
from ._values import CommandError, Duration, LockLost, LockTimeout, Word, encode, locate

_FOREVER = timedelta(days=3650)

if TYPE_CHECKING:
    _Native = _native.Store
else:
    class _Native(_native.Store, Generic[AnyStr]):
        pass


class Store(_Native[AnyStr]):
    """One database of a store, as connect() returns it. Threads may share it, and so may the children of a fork."""

    def lock(self, key: Word, ttl: Duration, wait: Duration | None = None) -> Lock:
        """Takes a lock for ttl seconds. It waits for ever, or raises LockTimeout after wait seconds."""
        token = self._acquire(key, ttl, _FOREVER if wait is None else wait)
        if token is None:
            raise LockTimeout(f"the lock {key!r} is held by somebody else")
        return Lock(self, key, token)

    def __enter__(self) -> Store[AnyStr]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass
class Lock:
    """A lock that has been taken. Each holder's fencing token is greater than the last one's."""

    _store: Store[Any] = field(repr=False)
    key: Word
    token: int
    _released: bool = field(default=False, repr=False)

    def renew(self, ttl: Duration) -> None:
        """Keeps the lock for ttl seconds from now, or raises LockLost."""
        if not self._store._renew(self.key, self.token, ttl):
            raise LockLost(f"the lock {self.key!r} is no longer held")

    def release(self) -> None:
        """Raises LockLost if it had expired. A second release does nothing."""
        if self._released:
            return
        was_held = self._store._release(self.key, self.token)
        self._released = True
        if not was_held:
            raise LockLost(f"the lock {self.key!r} expired before it was released")

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            self.release()
        except LockLost:
            if kind is None:
                raise


@overload
def connect(directory: str | os.PathLike[str], db: int | str = 0, *,
            decode_responses: Literal[False] = False) -> Store[bytes]: ...


@overload
def connect(directory: str | os.PathLike[str], db: int | str = 0, *, decode_responses: Literal[True]) -> Store[str]: ...


@overload
def connect(directory: str | os.PathLike[str], db: int | str = 0, *, decode_responses: bool) -> Store[Any]: ...


def connect(directory: str | os.PathLike[str], db: int | str = 0, *, decode_responses: bool = False) -> Store[Any]:
    """Attaches to the store in a directory. db is a database's number or a dictionary's name."""
    return Store(locate(directory), str(db), (encode, CommandError, "utf-8", "strict", decode_responses))
