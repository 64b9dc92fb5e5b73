"""A Prefect server as a child of this process. Nothing here imports Prefect, so both can load at once."""

import atexit
import os
import subprocess
import sys
import tempfile
from functools import cache, cached_property
from pathlib import Path


class Server:
    """Starts at once, and ends with this process at the latest. server_main.py says what `port` means."""

    def __init__(self, port: int | None = None) -> None:
        script = Path(__file__).with_name("server_main.py")
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(script), *([] if port is None else [str(port)])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            # Out of reach of Ctrl-C, so that it can still record how the flow ended.
            start_new_session=True,
        )
        # This runs after Prefect has sent its last events.
        atexit.register(self.stop)

    @cached_property
    def url(self) -> str:
        """Waits until the API answers."""
        for line in self._process.stdout or ():
            if line.startswith("http://"):
                return line.strip()
        self._errors.seek(0)
        causes = [line.strip() for line in self._errors if "Error" in line.partition(":")[0]] or ["it ended"]
        raise ConnectionError(
            f"Prefect's server did not start ({causes[-1]}). Check PREFECT_HOME and any `port` under "
            "[schedule], or set PREFECT_API_URL to a server that is running."
        )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._process.communicate()
        self._errors.close()


_temporary = cache(Server)


def temporary_server() -> Server:
    """One for all the flows of this process."""
    if _temporary().has_ended:
        _temporary.cache_clear()
    return _temporary()


def start_early() -> None:
    """Call this before the slow imports, if a flow will be run."""
    if not os.environ.get("PREFECT_API_URL") and "prefect" not in sys.modules:
        temporary_server()
