"""Our ends of the connections to the program, with the bytes that have passed through each."""

import socket
import time
from collections.abc import Iterable
from typing import Any

# A client that has connected and not yet spoken may be getting ready on a thread that no shim sees.
_SHY = 1.0
_ON_ITS_WAY = 0.005


class Counted(socket.socket):
    """Counts as asyncio's transports use it. Those that it accepts count too."""

    registry: "Connections"
    sent = received = 0
    caller_port = 0
    opened_at, is_outgoing = 0.0, False

    def accept(self) -> tuple[socket.socket, Any]:
        plain, address = super().accept()
        connection = self.registry.count(plain)
        connection.caller_port, connection.opened_at = address[1], time.monotonic()
        self.registry.open[address[1]] = connection
        return connection, address

    def connect(self, address: Any) -> None:
        try:
            super().connect(address)
        finally:
            self.caller_port, self.opened_at, self.is_outgoing = self.getsockname()[1], time.monotonic(), True
            self.registry.open[self.caller_port] = self

    def send(self, data: Any, flags: int = 0, /) -> int:
        self.sent += (sent := super().send(data, flags))
        return sent

    def sendmsg(self, *args: Any) -> int:
        self.sent += (sent := super().sendmsg(*args))
        return sent

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        self.received += len(data := super().recv(size, flags))
        return data

    def close(self) -> None:
        if self.registry.open.get(self.caller_port) is self:
            del self.registry.open[self.caller_port]
        super().close()


class Connections:
    def __init__(self) -> None:
        self.open: dict[int, Counted] = {}
        """By the port at the calling end."""

    def count(self, plain: socket.socket) -> Counted:
        counted = Counted(plain.family, plain.type, plain.proto, plain.detach())
        counted.registry = self
        return counted

    def agree_with(self, theirs: Iterable[tuple[int, bool, int | None, int | None]]) -> bool:
        """Each of theirs is its port, whether it leads to us, and its bytes. None is not known, or unread."""
        # A busy service may leave a connection of ours unaccepted for long.
        settled = time.monotonic() - _ON_ITS_WAY
        unmatched = {
            port for port, ours in self.open.items() if not (ours.is_outgoing and ours.opened_at < settled)
        }
        for port, leads_to_us, sent, received in theirs:
            ours = self.open.get(port)
            if ours is None:
                # We have yet to accept it; or we have closed it, and that has yet to arrive.
                if leads_to_us and received is not None:
                    return False
            elif sent not in (None, ours.received) or received not in (None, ours.sent):
                return False
            elif ours.received or ours.is_outgoing or time.monotonic() > ours.opened_at + _SHY:
                unmatched.discard(port)
        return not unmatched
