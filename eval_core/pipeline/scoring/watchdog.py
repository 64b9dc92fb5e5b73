"""Run a process that cannot outlive this one, even if this one is killed.

A second process, the watchdog, runs this file. It waits on a pipe that the system closes when its owner dies.
A thread would not do: it gets no turn while native code holds the interpreter.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil


@contextmanager
def watched_process(command: list[str], folder: str, message: bytes) -> Iterator[subprocess.Popen[bytes]]:
    """Start a command in a folder and send it a message. It and its workers are killed when the block ends.

    The command must do nothing until it has read the message, which is sent only once it is watched.
    """
    with ExitStack() as stack:
        # What it prints goes to standard error, which keeps results on standard output clean.
        process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, cwd=folder, start_new_session=True)
        )
        # -P keeps the modules beside this file from hiding the standard library's.
        watch = [sys.executable, "-P", __file__, str(process.pid)]
        watchdog = stack.enter_context(subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True))
        stack.callback(watchdog.kill)
        stack.callback(_kill_family, process.pid)
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:  # Its exit status tells why it did not read.
            process.stdin.write(message)
        yield process


def _kill_family(pid: int) -> None:
    """Kill a process, its descendants, and those in its process group whose parents have ended."""
    family = []
    with suppress(psutil.NoSuchProcess):
        leader = psutil.Process(pid)
        family = [leader, *leader.children(recursive=True)]
    for member in family:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            member.kill()
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    _kill_family(int(sys.argv[1]))
