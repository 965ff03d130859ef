"""The interpreter's first program: takes the bridge's modules from standard input, and starts it."""

import importlib.util
import json
import os
import sys
from typing import Any


def take(size: int) -> bytes:
    # Unbuffered, so that the requests behind the modules stay in the pipe.
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(1)
    return data


class Importer:
    sources: "dict[str, str]" = json.loads(take(int(take(10))))

    def find_spec(self: Any, name: str, *_: Any) -> Any:
        return importlib.util.spec_from_loader(name, self, is_package=True) if name in self.sources else None

    def create_module(self, _: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), module.__dict__)  # noqa: S102


if sys.hexversion < 0x03090000:
    sys.exit("Offbeat needs Python 3.9 or later.")
sys.meta_path.insert(0, Importer())
importlib.import_module("offbeat_bridge.main").main()
