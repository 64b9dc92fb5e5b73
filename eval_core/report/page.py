"""The report: one HTML file that holds its own styles, data and scripts, and may use no network."""

import base64
import datetime as dt
import hashlib
import re
import uuid
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from eval_core.errors import InputError
from eval_core.ranking.baselines import BASELINES
from eval_core.report import charts, findings, notices, segments, tables, wording
from eval_core.report.answer import answer
from eval_core.report.reading import Results, is_superseded, read_results

_ASSETS = files("eval_core.report") / "assets"


def write_report(warehouse: Path, out: Path, date: dt.date | None = None) -> None:
    """Report on a date, by default the newest. `out` is only ever a whole page."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} must end in .html, so that the report cannot replace another kind of file.")
    while True:
        results = read_results(warehouse, date)
        _replace(out, render(results, dt.datetime.now(dt.UTC)))
        # Another process may have published since, and this page replaced its newer one.
        if not is_superseded(results, warehouse):
            return


def render(results: Results, now: dt.datetime) -> str:
    colours = charts.colours(results)
    scripts = [_plotly(), (_ASSETS / "charts.js").read_text(encoding="utf-8")]
    return _template().render(
        results=results,
        now=now,
        colours=colours,
        answer=answer(results),
        scope=findings.describe_scope(results.run, results.quality),
        counts=list(findings.noteworthy_counts(results.quality)),
        notices=notices.notices(results),
        stale_after=notices.stale_after(results),
        trend=charts.trend(results, colours),
        change=segments.change(results),
        by_k=charts.by_k(results),
        sampled=charts.sampled(results),
        segments=segments.by_segment(results),
        accuracy=tables.accuracy(results),
        beyond=tables.beyond_accuracy(results),
        rewards=tables.rewards(results),
        exposure_doubt=notices.exposure_doubt(results),
        model_counts=tables.model_counts(results),
        style=Markup((_ASSETS / "page.css").read_text(encoding="utf-8")),
        scripts={_digest(script): Markup(script) for script in scripts},
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("eval_core.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=wording.figure,
        shift=wording.shift,
        moment=wording.moment,
        percent=wording.percent,
        counted=findings.counted,
        with_code=_with_code,
    )
    environment.globals.update(span=wording.span, ties_matter=findings.ties_matter, BASELINES=BASELINES)
    return environment.get_template("page.html")


def _with_code(message: str) -> Markup:
    """One of nightrank's own messages, with its `names` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def _plotly() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _digest(script: str) -> str:
    """What the Content-Security-Policy knows a script by. No other may run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


def _replace(out: Path, page: str) -> None:
    draft = out.with_name(f".report.{uuid.uuid4().hex}.tmp")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(page.encode())
        draft.replace(out)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}. Name another file.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
