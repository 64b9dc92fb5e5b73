"""A Prefect server as a child of this process. Nothing here imports Prefect, so both can load at once."""

import atexit
import os
import secrets
import subprocess
import sys
import tempfile
from functools import cache, cached_property
from pathlib import Path


def new_password() -> str:
    """Return a random password in Prefect's form, USER:SECRET."""
    return f"nightrank:{secrets.token_urlsafe(24)}"


class Server:
    """A Prefect server that starts at once, and ends with this process at the latest.

    server_main.py says what `port` means. Every local user can reach loopback, so it always has a password: a
    new one, unless one is given.
    """

    def __init__(self, port: int | None = None, password: str | None = None) -> None:
        self.password = password or new_password()
        script = Path(__file__).with_name("server_main.py")
        arguments = [] if port is None else [str(port)]
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(script), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": self.password},
            # Out of reach of Ctrl-C, so that it can still record how the flow ended.
            start_new_session=True,
        )
        # This runs after Prefect has sent its last events.
        atexit.register(self.stop)

    @cached_property
    def url(self) -> str:
        """The API's address. Reading it waits until the API answers."""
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
    """Return the temporary server that all the flows of this process share."""
    if _temporary().has_ended:
        _temporary.cache_clear()
    return _temporary()


def start_early() -> None:
    """Start the temporary server, if it will be needed, before the slow imports."""
    if not os.environ.get("PREFECT_API_URL") and "prefect" not in sys.modules:
        temporary_server()
