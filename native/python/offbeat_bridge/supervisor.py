"""Sees to it that a worker, and whatever it starts, ends with the command, even if that is killed."""

import contextlib
import os
import select
import signal
import sys
import time

#: The seconds that a worker gets to end after a hang-up.
GRACE = 2.0


def watch_over_a_fork() -> None:
    """Returns in the worker alone. Where there is no fork, the command's own kill has to do."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return
    # Out of the terminal's reach, so that Ctrl-C stops the command and not these with a traceback.
    with contextlib.suppress(OSError):
        os.setsid()
    worker = os.fork()
    if worker == 0:
        os.setpgid(0, 0)
        return
    os.close(1)
    pipe = select.poll()
    pipe.register(0, select.POLLHUP)
    ended, status, deadline = 0, 0, float("inf")
    while not ended and time.monotonic() < deadline:
        if pipe.poll(100):
            deadline = min(deadline, time.monotonic() + GRACE)
            time.sleep(0.005)
        ended, status = os.waitpid(worker, os.WNOHANG)
    with contextlib.suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(status if ended else os.waitpid(worker, 0)[1])
    os._exit(code if code >= 0 else 128 - code)
