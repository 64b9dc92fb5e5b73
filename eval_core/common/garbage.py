"""Spend less of a short process on collecting garbage."""

import atexit
import gc


def collect_rarely() -> None:
    """Spare the searches of the libraries' objects as they load and at exit, which are a third of a small command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
