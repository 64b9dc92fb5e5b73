"""A web server of the tests' own, on 127.0.0.1."""

from contextlib import contextmanager
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(application):
    """Serve a WSGI application, and yield its host and port."""
    with (
        make_server("127.0.0.1", 0, application, handler_class=_QuietHandler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def refusing(status):
    """An application that answers every request with this status."""

    def application(request, respond):
        respond(status, [("Content-Type", "text/plain")])
        return [status.encode()]

    return application
