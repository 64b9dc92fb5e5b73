"""Spend less of a short process on collecting garbage."""

import atexit
import gc


def collect_rarely() -> None:
    """Collect less often, and not at exit. Searching the libraries' objects takes a third of a small command."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
