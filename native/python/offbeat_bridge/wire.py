"""The pipes to the command. A frame is a letter, its payload's length as 4 bytes, and the payload."""

from __future__ import annotations

import json
import os
import struct
import sys
from typing import Any

HEADER = struct.Struct("=cI")
#: What an interpreter prints before this is not part of the protocol.
GREETING = b"\noffbeat-bridge\n"


class Refusal(Exception):
    """A mistake in the user's code or set-up that needs no traceback. It ends in a remedy."""


class Wire:
    def __init__(self) -> None:
        """Takes over standard input and output. Whatever the user's code prints goes to standard error."""
        sys.stdout.flush()
        self.source, self.sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.sink.write(GREETING)
        self.sink.flush()

    def receive(self) -> bytes | None:
        """The next payload, or nothing once the command has hung up."""
        header = self.source.read(HEADER.size)
        return self.source.read(HEADER.unpack(header)[1]) if len(header) == HEADER.size else None

    def send(self, letter: bytes, payload: bytes) -> None:
        self.sink.write(HEADER.pack(letter, len(payload)) + payload)
        self.sink.flush()

    def send_json(self, value: Any) -> None:
        self.send(b"J", json.dumps(value).encode())
