"""Which Prefect server a flow reports to."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit

import httpx
from prefect import Flow, get_client
from prefect.context import FlowRunContext, TaskRunContext
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)

from eval_core.errors import InputError
from eval_core.flows.server import Server, temporary_server

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_is_temporary = ContextVar("is_temporary", default=False)


class ReportingFlow(Flow[Parameters, Returned]):
    """A flow that falls back on our temporary server, which starts sooner than Prefect's and always stops."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if FlowRunContext.get() or TaskRunContext.get():  # A subflow reports where its parent does.
            return super().__call__(*arguments, **options)
        token = _is_temporary.set(not has_standing_server())
        try:
            with reporting(temporary_server):
                return super().__call__(*arguments, **options)
        finally:
            _is_temporary.reset(token)


def has_standing_server() -> bool:
    """Return whether the flow reports to a server that outlives it, and so can run automations."""
    return bool(get_current_settings().api.url) and not _is_temporary.get()


def reporting_flow(name: str) -> Callable[[Callable[Parameters, Returned]], Flow[Parameters, Returned]]:
    """Return a decorator that makes a function a `ReportingFlow`."""
    return lambda function: ReportingFlow(function, name=name, persist_result=False)


@contextmanager
def reporting(start_server: Callable[[], Server]) -> Iterator[str]:
    """Report to the configured server, or else to our own. Yields its address, less any password."""
    settings: dict[Any, str] = {}
    url = get_current_settings().api.url
    if not url:
        server = start_server()
        url = server.url
        settings[PREFECT_API_AUTH_STRING] = server.password
    parts = urlsplit(url)
    shown = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    if is_loopback(url):
        _bypass_proxies(parts.hostname or "")
    with temporary_settings(settings | {PREFECT_API_URL: url}):
        try:
            with get_client(sync_client=True) as client:
                client.raise_for_api_version_mismatch()
        except (RuntimeError, ValueError, httpx.HTTPError, httpx.InvalidURL) as error:
            raise _unreachable(shown, error.__cause__ or error) from None
        try:
            yield shown
        except httpx.HTTPError as error:
            raise _unreachable(shown, error) from None


def is_loopback(url: str) -> bool:
    return urlsplit(url if "//" in url else f"//{url}").hostname in ("127.0.0.1", "localhost", "::1")


def describe_http_error(error: BaseException) -> str:
    """Return the cause without the request's URL, which may hold a password."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"status {error.response.status_code}"
    return str(error) or type(error).__name__


def _unreachable(url: str, error: BaseException) -> ConnectionError:
    return ConnectionError(
        f"No Prefect API answers at {url} ({describe_http_error(error)}). Start that server, or correct "
        "PREFECT_API_URL and its credentials. Without that setting, a temporary server is used."
    )


def _bypass_proxies(host: str) -> None:
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or host
    if not {host, "*"} & set(hosts.split(",")):
        hosts += f",{host}"
    os.environ.update(no_proxy=hosts, NO_PROXY=hosts)


def _without_needless_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], InputError):
        record.exc_info = None
    return True


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_needless_traceback)
