"""Stands between a client and its server, to act at a chosen control message."""

import json
import select
import socket
import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

GREETING_SIZE = 8
HEADER = struct.Struct("!I")


def frame(body: object) -> bytes:
    text = json.dumps(body).encode()
    return HEADER.pack(len(text)) + text


@dataclass
class Message:
    from_client: bool
    body: dict[str, Any]


def call(address: tuple[str, int], patience: float) -> socket.socket:
    """Tries until the server has started to listen."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return socket.create_connection(address, patience)
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.002)


class Relay:
    """The client is to call `port` on loopback."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.ends: list[socket.socket] = []

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *_: object) -> None:
        for end in (self.listener, *self.ends):
            end.close()

    def join(self, server: tuple[str, int], patience: float) -> None:
        self.listener.settimeout(patience)
        self.ends = [call(server, patience), self.listener.accept()[0]]
        for source, sink in (self.ends[::-1], self.ends):
            source.setblocking(True)
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sink.sendall(source.recv(GREETING_SIZE, socket.MSG_WAITALL))

    def messages(self) -> Iterator[Message | None]:
        """Each is passed on as the caller leaves it. None marks a pause; heartbeats just pass."""
        unread = {end: b"" for end in self.ends}
        while unread:
            yield None
            for source in select.select(list(unread), [], [], 0.01)[0]:
                from_client = source is self.ends[1]
                sink = self.ends[not from_client]
                try:
                    more = source.recv(1 << 16)
                except OSError:
                    more = b""
                data = unread.pop(source) + more
                while len(data) >= HEADER.size and len(data) >= (
                        end := HEADER.size + HEADER.unpack_from(data)[0]):
                    message = Message(from_client, json.loads(data[HEADER.size:end]))
                    data = data[end:]
                    if message.body["type"] != "heartbeat":
                        yield message
                    self.hand_on(sink, frame(message.body))
                if more:
                    unread[source] = data
                else:
                    self.hand_on(sink, b"")

    @staticmethod
    def hand_on(sink: socket.socket, data: bytes) -> None:
        try:
            sink.sendall(data) if data else sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass  # it is dead, which the other side learns from the end of its stream
