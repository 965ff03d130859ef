"""The `offbeat` command."""

import os
import signal
import sys

from offbeat import _native


def main() -> None:
    # Python's own handler would wait until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("OFFBEAT_PYTHON", sys.executable)
    sys.exit(_native.command(["offbeat", *sys.argv[1:]], sys.executable))


if __name__ == "__main__":
    main()
