"""Files behind URLs, through fsspec."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from eval_core.errors import InputError, library_message
from eval_core.hiding import hide_secrets

# What storage services say of a file's content. Unlike its storage class, these change only with the content.
_CHECKSUMS = ("ETag", "etag", "md5Hash", "Content-MD5", "Digest")
_TIMES = ("mtime", "last_modified", "created")
# botocore's and aiohttp's, by name, since neither need be installed.
_CONNECTION_ERRORS = {"ConnectionError", "HTTPClientError", "ClientConnectionError", "ClientPayloadError"}


def is_remote(path: str) -> bool:
    return re.match(r"[a-z][\w+.-]+://", path) is not None


def is_file_system(scheme: str) -> bool:
    """Return whether fsspec reads the URLs with this scheme."""
    import fsspec

    return scheme in fsspec.available_protocols() or scheme in fsspec.registry


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def is_passing_status(status: object) -> bool:
    """Return whether an HTTP status asks to try again later."""
    return status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status in range(500, 600)


def matching(pattern: str) -> list[str]:
    """Return the files and folders that a URL or a glob names."""
    with _file_system_of(pattern) as file_system:
        if not _is_web_file(pattern):
            return sorted(
                file_system.unstrip_protocol(path) for path in file_system.glob(pattern.rstrip("/"))
            )
        try:
            file_system.info(pattern)
        except FileNotFoundError as error:
            if getattr(error.__cause__, "status", 404) != 404 or _is_connection_error(error):
                raise
            return []
        return [pattern]


def files_under(url: str) -> list[str]:
    if _is_web_file(url):
        return [url]
    with _file_system_of(url) as file_system:
        return [
            file_system.unstrip_protocol(path) for path in file_system.find(url) if not path.endswith("/")
        ]


def children(folder: str) -> list[str]:
    """Return the names in a folder, or none if it may not be listed."""
    if folder.startswith("http"):
        return []
    with _file_system_of(folder) as file_system:
        try:
            return [path.rstrip("/").rpartition("/")[2] for path in file_system.ls(folder, detail=False)]
        except (FileNotFoundError, PermissionError):
            return []


def version(url: str) -> object:
    """Return a value that changes whenever the content does: a new one each time, if the server gives none."""
    with _file_system_of(url) as file_system:
        info = file_system.info(url)
    marks = (str(info[key]) for key in (*_CHECKSUMS, *_TIMES) if info.get(key))
    return info.get("size"), next(marks, None) or os.urandom(8)


def download(url: str, target: Path) -> None:
    with _file_system_of(url) as file_system:
        file_system.get_file(url, str(target))


def _is_web_file(url: str) -> bool:
    """Return whether a web address is neither a glob nor a folder. Listing it to find out would download it."""
    return is_web(url) and "*" not in url and not url.endswith("/")


@contextmanager
def _file_system_of(url: str) -> Iterator[Any]:
    """Yield the URL's file system. A fault that may pass is an OSError, which is retried; others are refusals."""
    import fsspec

    try:
        # A process that serves night after night must see new files.
        file_system = fsspec.filesystem(url.split("://", maxsplit=1)[0], use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"{url}: {error}. For s3://, install nightrank's s3 extra.") from None
    try:
        yield file_system
    except Exception as error:
        # The client's own error may quote the password, so it is not kept as the cause.
        message = hide_secrets(f"{url} cannot be read ({library_message(error.__cause__ or error, url)}).")
        is_final = isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError)
        if _is_connection_error(error) or (isinstance(error, OSError) and not is_final):
            raise ConnectionError(message) from None
        raise InputError(f"{message} Check the URL and credentials.") from None


def _is_connection_error(error: BaseException) -> bool:
    return any(
        _CONNECTION_ERRORS & {kind.__name__ for kind in type(fault).__mro__}
        or is_passing_status(getattr(fault, "status", None))
        for fault in (error, error.__cause__)
    )
