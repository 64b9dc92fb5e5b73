"""Waiting for other processes, and seeing that they end."""

import time
from contextlib import suppress

import psutil
import pytest


def eventually(find, seconds=60):
    """What `find` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        if time.monotonic() > deadline:
            pytest.fail(f"Nothing came within {seconds} s.")
        time.sleep(0.1)
    return found


def children(process):
    return psutil.Process(process.pid).children(recursive=True)


def living(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            alive += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return alive


def is_running(pid):
    try:
        return bool(living([psutil.Process(pid)]))
    except psutil.NoSuchProcess:
        return False


def end_family(process):
    if process.poll() is None:
        for member in (*children(process), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.communicate()
