"""The report: one HTML file that holds its styles, data and script, and loads nothing from the network."""

import base64
import datetime as dt
import errno
import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from eval_core.common.files import replacing
from eval_core.common.machine import describe_machine_fault
from eval_core.errors import InputError
from eval_core.report.content import content
from eval_core.report.published_rows import PublishedRows, read_published
from eval_core.warehouse.publishing import DATABASE

_SCRIPTS = (
    "elements.js",
    "address.js",
    "table.js",
    "chart.js",
    "answer.js",
    "trend.js",
    "moved.js",
    "versus.js",
    "comparisons.js",
    "stages.js",
    "reward.js",
    "experiments.js",
    "checks.js",
    "main.js",
)


def write_report(warehouse: Path, out: Path, date: dt.date | None = None) -> None:
    """Write the report on a date, by default the newest. `out` is replaced in one step."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"{out} must end in .html, so that the report cannot overwrite another kind of file."
        )
    while True:
        publication = _publication(warehouse)
        rows = read_published(warehouse, date)
        page = render(rows, dt.datetime.now(dt.UTC))
        try:
            with replacing(out) as draft:
                draft.write_bytes(page.encode())
        except OSError as error:
            cause: str | None = f"{error.strerror}. Choose another path."
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                cause = describe_machine_fault(OSError(error.errno, error.strerror))
            raise InputError(f"{out} cannot be written: {cause}") from None
        # Another process may have published meanwhile. This page may then have replaced a newer page.
        if _publication(warehouse) == publication:
            return


def render(rows: PublishedRows, now: dt.datetime) -> str:
    """Return the page's HTML."""
    data = content(rows)
    date = str(rows.runs[-1].date)
    answer = data["days"][date]["answer"]
    script = "\n".join(map(_asset, _SCRIPTS))
    text = json.dumps(_rounded(data), ensure_ascii=False, separators=(",", ":"), default=_iso_time)
    return Template(_asset("page.html")).substitute(
        title=escape(f"{date}: {answer['title']}"),
        evidence=escape(" ".join(filter(None, (answer["evidence"], *answer["details"], answer["advice"])))),
        written=f"{now:%Y-%m-%d %H:%M}",
        style=_asset("page.css"),
        data=text.replace("<", "\\u003c"),  # so that no name can end the element
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other script may run
    )


def _publication(warehouse: Path) -> tuple[int, int] | None:
    """Return a key that changes whenever the published database is replaced."""
    with suppress(OSError):  # `read_published` names the fault.
        status = (warehouse / DATABASE).stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _asset(name: str) -> str:
    return (files("eval_core.report") / "assets" / name).read_text(encoding="utf-8")


def _iso_time(when: dt.date) -> str:
    return when.isoformat()


def _rounded(data: object) -> object:
    """Keep seven digits of each number, which halves the page. JSON has no NaN or infinity."""
    if isinstance(data, float):
        return float(f"{data:.7g}") if math.isfinite(data) else None
    if isinstance(data, list | tuple):
        return list(map(_rounded, data))
    if isinstance(data, Mapping):
        return {key: _rounded(value) for key, value in data.items()}
    return data
