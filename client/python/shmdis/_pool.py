"""redis-py's connection and pool, on shared memory. They use only what redis-py 4.3 and its successors all have."""
from __future__ import annotations

import codecs
import os
import socket
from collections.abc import Callable, Iterable
from typing import Any

import redis

from ._native import Channel
from ._store import connect
from ._values import CommandError, StoreError

# The server goes on sending after these, or they change how it answers.
_STREAMS = (b"subscribe", b"psubscribe", b"ssubscribe", b"monitor", b"client", b"sync", b"psync")
_LOOPBACK = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::*": "::1", "::": "::1"}


def _server_address(directory: str) -> tuple[str, int] | str:
    """A host and a port, or else the path of a Unix socket."""
    try:
        with connect(directory, decode_responses=True) as store:
            settings: dict[str, str] = store.execute("CONFIG GET", "port", "bind", "unixsocket", "dir")
    except (CommandError, StoreError) as error:
        raise redis.ConnectionError(f"cannot find the server's address: {error}") from None
    if settings["port"] == "0" or not settings["bind"]:
        return os.path.join(settings["dir"], settings["unixsocket"])
    # An address that starts with "-" is optional, so the server may not be listening on it.
    host = min(settings["bind"].split(), key=lambda address: address.startswith("-")).lstrip("-")
    return _LOOPBACK.get(host, host), int(settings["port"])


class Connection(redis.Connection):
    """Runs commands on the store. For one that needs the server, it behaves as the connection that it inherits from."""

    _parser: Any
    _sock: socket.socket | None

    def __init__(self, directory: bytes, **options: Any) -> None:
        self._directory = directory
        self._channel: Channel | None = None
        self._on_socket = False
        self._for_one_reply = False
        self._has_address = "host" in options or "port" in options
        self._resp3 = options.get("protocol") in (3, "3")
        super().__init__(**options)

    def repr_pieces(self) -> list[tuple[str, str]]:
        return [("directory", os.fsdecode(self._directory)), ("db", str(self.db))]

    def connect(self) -> None:
        if self._on_socket:
            super().connect()
        elif self._channel is None:
            self._attach()

    def on_connect(self) -> None:
        if self._on_socket:
            return super().on_connect()
        for wanted, command in ((self._resp3, ("HELLO", 3)), (self.client_name, ("CLIENT SETNAME", self.client_name)),
                                (self.db, ("SELECT", self.db))):
            if wanted:
                self.send_command(*command)
                self.read_response()

    def disconnect(self, *args: Any, **kwargs: Any) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            channel.close()
        if self._for_one_reply:
            self._on_socket = self._for_one_reply = False
        super().disconnect(*args, **kwargs)

    def send_command(self, *args: Any, **kwargs: Any) -> None:
        if self._on_socket:
            return super().send_command(*args, **kwargs)
        channel = self._channel or self._attach()
        try:
            if channel.send(args):
                return
        except BaseException as error:
            raise self._give_up(error) from None
        streams = bytes(self.encoder.encode(args[0])).lower().startswith(_STREAMS)
        # The channel is set aside, so that the socket's handshake cannot take a reply that is waiting in it.
        self._on_socket, self._channel = True, None
        try:
            super().send_command(*args, **kwargs)
        except BaseException:
            self._on_socket = streams
            raise
        finally:
            self._channel = channel
        self._for_one_reply = not streams

    def pack_commands(self, commands: Iterable[Iterable[Any]]) -> list[bytes]:
        return [(self._channel or self._attach()).pack(commands)]

    def send_packed_command(self, command: Any, check_health: bool = True) -> None:
        if self._on_socket:
            return super().send_packed_command(command, check_health)
        channel = self._channel or self._attach()
        try:
            channel.send_packed(b"".join(command))
        except BaseException as error:
            raise self._give_up(error) from None

    def can_read(self, timeout: float | None = 0) -> bool:
        if self._channel is not None and self._channel.can_read():
            return True
        # Only a subscriber waits for what it has not asked for.
        self._on_socket |= timeout != 0
        return self._on_socket and super().can_read(timeout)

    def read_response(self, disable_decoding: bool = False, **kwargs: Any) -> Any:
        channel = self._channel
        if channel is None or (self._on_socket and not channel.can_read()):
            if not self._on_socket:
                raise redis.ConnectionError("Connection closed")
            try:
                return super().read_response(disable_decoding, **kwargs)
            finally:
                if self._for_one_reply:
                    self._on_socket = self._for_one_reply = False
        try:
            response = channel.read(disable_decoding)
        except BaseException as error:
            raise self._give_up(error) from None
        if isinstance(response, Exception):
            try:
                raise response
            finally:
                del response  # or the traceback would refer to itself
        return response

    def prepare_for_reuse(self) -> None:
        """Leaves the socket, and drops any reply that an exception kept its caller from reading."""
        if self._on_socket or self._sock is not None or (self._channel is not None and self._channel.can_read()):
            self.disconnect()
            self._on_socket = False

    def _attach(self) -> Channel:
        encoder = self.encoder
        codec = (encoder.encode, self._parser.parse_error, codecs.lookup(encoder.encoding).name,
                 encoder.encoding_errors, encoder.decode_responses)
        try:
            self._channel = channel = Channel(self._directory, codec, self.socket_timeout or 0)
            (self.redis_connect_func or type(self).on_connect)(self)
        except BaseException as error:
            raise self._give_up(error) from None
        return channel

    def _give_up(self, error: BaseException) -> BaseException:
        """Ends the session, whose state is now unknown, and gives the exception that redis-py would raise."""
        if not isinstance(error, (redis.DataError, UnicodeEncodeError)):  # with these, nothing was run
            self.disconnect()
        if isinstance(error, CommandError):
            error = self._parser.parse_error(str(error))
        elif isinstance(error, StoreError):
            error = redis.ConnectionError(str(error))
        elif isinstance(error, TimeoutError):
            error = redis.TimeoutError(str(error))
        return error

    def _connect(self) -> Any:
        if not self._has_address:
            address = _server_address(os.fsdecode(self._directory))
            if isinstance(address, str):
                with socket.socket(socket.AF_UNIX) as unix:
                    unix.settimeout(self.socket_timeout)
                    unix.connect(address)
                    return unix.dup()
            self.host, self.port = address
        return super()._connect()  # type: ignore[misc]


class Pool(redis.ConnectionPool):
    """Hands out connections without the checks on a socket's health, which would cost more than a command."""

    _available_connections: list[Any]
    _in_use_connections: set[Connection]
    _checkpid: Callable[[], None]
    _lock: Any

    def __init__(self, **options: Any) -> None:
        if options.get("cache") or options.get("cache_config"):
            raise ValueError("client-side caching needs a socket, and reading the store is already as fast")
        super().__init__(**options)

    def get_connection(self, command_name: Any = None, *keys: Any, **options: Any) -> Any:
        if self.pid != os.getpid():
            self._checkpid()
        try:
            connection = self._available_connections.pop()
        except IndexError:
            with self._lock:
                connection = self.make_connection()
        self._in_use_connections.add(connection)
        return connection

    def release(self, connection: Any) -> None:
        try:
            self._in_use_connections.remove(connection)
        except KeyError:
            return
        connection.prepare_for_reuse()
        self._available_connections.append(connection)

    def disconnect(self, inuse_connections: bool = True) -> None:
        self._checkpid()
        # Other threads go on changing both, so these are copies.
        for connection in [*self._available_connections, *(self._in_use_connections if inuse_connections else ())]:
            connection.disconnect()
