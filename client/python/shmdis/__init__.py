"""Redis commands on a shmdis store in shared memory, with no socket."""
from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _library  # noqa: F401 (it must come before the extension module)
from ._store import Lock, Store, connect
from ._values import CommandError, Error, LockLost, LockTimeout, Quota, StoreError, locate

if TYPE_CHECKING:
    import redis

__all__ = ["CommandError", "Error", "Lock", "LockLost", "LockTimeout", "Quota", "Store", "StoreError", "connect",
           "pool"]


def pool(directory: str | os.PathLike[str], **options: Any) -> redis.ConnectionPool:
    """A pool for redis.Redis(connection_pool=...). It takes redis.ConnectionPool's options, such as db."""
    from ._pool import Connection, Pool  # redis-py is needed only for this

    return Pool(connection_class=Connection, directory=locate(directory), **options)
