"""Our ends of the connections to the program, with the bytes that have passed through each.

If both ends of every connection have counted the same, no byte is on its way, and time may be skipped.
"""

import socket
import time
from collections.abc import Iterable
from typing import Any

from chaosplay.programs.shim.chaosplay_shim.protocol import Connection

# A client that has connected and not yet spoken may be getting ready on a thread that no shim sees.
_TIME_TO_SPEAK = 1.0
# A connection of ours reaches a service within this time. A busy one may then leave it unaccepted for long.
_TIME_TO_ARRIVE = 0.005


class Counted(socket.socket):
    """A socket that counts its bytes, in the methods that asyncio uses. Those that it accepts count too."""

    registry: "Connections"
    sent = 0
    received = 0
    caller_port = 0
    opened_at = 0.0
    is_outgoing = False

    def _register(self, caller_port: int) -> None:
        self.caller_port = caller_port
        self.opened_at = time.monotonic()
        self.registry.open[caller_port] = self

    def accept(self) -> tuple[socket.socket, Any]:
        plain, address = super().accept()
        connection = self.registry.count(plain)
        connection._register(address[1])
        return connection, address

    def connect(self, address: Any) -> None:
        try:
            super().connect(address)
        finally:
            # Also after an error, since that is how a connect that does not block begins.
            self.is_outgoing = True
            self._register(self.getsockname()[1])

    def send(self, data: Any, flags: int = 0, /) -> int:
        sent = super().send(data, flags)
        self.sent += sent
        return sent

    def sendmsg(self, *args: Any) -> int:
        sent = super().sendmsg(*args)
        self.sent += sent
        return sent

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        data = super().recv(size, flags)
        self.received += len(data)
        return data

    def close(self) -> None:
        if self.registry.open.get(self.caller_port) is self:
            del self.registry.open[self.caller_port]
        super().close()


class Connections:
    """Keeps our open connections to the program, so that their counts can be compared with its own."""

    def __init__(self) -> None:
        self.open: dict[int, Counted] = {}
        """By the port at the calling end."""

    def count(self, plain: socket.socket) -> Counted:
        """Takes over a socket, and returns one that counts in its place."""
        counted = Counted(plain.family, plain.type, plain.proto, plain.detach())
        counted.registry = self
        return counted

    def agree_with(self, program_ends: Iterable[Connection]) -> bool:
        """Tells whether the program knows of each of our connections, and has counted what we have."""
        arrived_by = time.monotonic() - _TIME_TO_ARRIVE
        unmatched = {
            port for port, ours in self.open.items() if not (ours.is_outgoing and ours.opened_at < arrived_by)
        }
        for theirs in program_ends:
            ours = self.open.get(theirs.port)
            if ours is None:
                # We have yet to accept it; or we have closed it, and that has yet to arrive.
                if theirs.is_outgoing and theirs.received is not None:
                    return False
            elif theirs.sent not in (None, ours.received) or theirs.received not in (None, ours.sent):
                return False
            elif ours.received or ours.is_outgoing or time.monotonic() > ours.opened_at + _TIME_TO_SPEAK:
                unmatched.discard(theirs.port)
        return not unmatched
