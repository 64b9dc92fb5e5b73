"""Prefect's own server on loopback, as a script that lives only as long as its standard input is open.

It prints its API's address once it answers. With a port as its argument it is a whole server, with a scheduler
and a UI. Without one it is Prefect's temporary server.
"""

import asyncio
import gc
import os
import socket
import sys
import threading
import time
from typing import Any

_HOST = "127.0.0.1"
_SECONDS_TO_STOP = 3
# Registering block types takes seconds, and only the UI needs them. Prefect must not note them as registered.
_TEMPORARY = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}


def main(port: int | None) -> None:
    running: list[Any] = []
    threading.Thread(target=_exit_with_parent, args=(running,), daemon=True).start()
    listener = socket.create_server((_HOST, port or 0))
    origin = f"http://{_HOST}:{listener.getsockname()[1]}"
    # By default any web page that the user opens could call the API.
    os.environ.setdefault("PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS", origin)
    os.environ.update(_TEMPORARY if port is None else {"PREFECT_SERVER_UI_API_URL": "/api"})
    gc.disable()  # Imports leave little garbage, and looking for it takes a third of their time.
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    if settings.api.url:  # A profile names a server, so the parent will not need this one.
        return
    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            # Two servers would otherwise both create the tables of a new database.
            with FileLock(settings.home / "nightrank-server.lock"):
                await super().startup(sockets)
            gc.freeze()
            gc.enable()
            if self.started:
                running.append(self)
                print(f"{origin}/api", flush=True)

    app = create_app(ephemeral=port is None)
    config = uvicorn.Config(app, lifespan="on", log_level="error", timeout_graceful_shutdown=1)
    asyncio.run(Server(config).serve([listener]))


def _exit_with_parent(running: list[Any]) -> None:
    """Stop the server once standard input closes, which it does however the parent ends, SIGKILL included."""
    os.read(sys.stdin.fileno(), 1)
    for server in running:
        server.should_exit = True
        time.sleep(_SECONDS_TO_STOP)
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else None)
    os._exit(0)  # Tearing the interpreter down would keep the parent waiting for another second.
