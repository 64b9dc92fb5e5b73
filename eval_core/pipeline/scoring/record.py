"""A run's account of itself: what it read, what its numbers mean, and what made them."""

import datetime as dt
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import polars as pl

from eval_core.engine.entrants import Entrants
from eval_core.engine.models import Model
from eval_core.engine.scoring import Plan
from eval_core.events.calendar import Window, utc_now
from eval_core.hiding import hide_secrets
from eval_core.pipeline.content_key import ContentKey, definition
from eval_core.pipeline.project import Project

_MODEL = pl.Struct(
    dict.fromkeys(("name", "kind", "path", "content", "fingerprint"), pl.String)
    | {"trained_until": pl.Datetime("us"), "refused": pl.String}
)
_MAY_BE_NULL: dict[str, Any] = {
    "log_version": pl.String,
    "incomplete_because": pl.String,
    "models": pl.List(_MODEL),
}


def run_row(
    project: Project,
    window: Window,
    entrants: Entrants,
    plan: Plan,
    *,
    kind: str,
    key: ContentKey,
    started: dt.datetime,
) -> pl.DataFrame:
    """Return the run's row of `runs`."""
    configuration = project.configuration
    models = {name: _describe(model) for name, model in entrants.models.items()}
    for name, cause in entrants.refusals.items():
        models[name] = models.get(name, {"name": name}) | {"refused": cause}
    timings = [{"step": step, "seconds": seconds} for step, seconds in project.steps.take_timings().items()]
    row = {
        "kind": kind,
        "window_start": window.start,
        "window_end": window.end,
        "complete": window.incomplete_because is None,
        "incomplete_because": window.incomplete_because,
        "definition": definition(configuration),
        "task": configuration.task.name,
        "log_version": project.log.version and hide_secrets(project.log.version),
        "main_metric": str(plan.metrics[0]),
        "data_fingerprint": key.split,
        "settings_fingerprint": key.settings,
        "models": list(models.values()),
        "configuration": configuration.model_dump_json(by_alias=True, exclude_defaults=True),
        "versions": _versions(),
        "timings": timings,
        "started_at": started,
        "finished_at": utc_now(),
    }
    return pl.DataFrame([row], schema_overrides=_MAY_BE_NULL)


def _describe(model: Model) -> dict[str, Any]:
    declaration = model.declared
    return {
        "name": declaration.name,
        "kind": declaration.kind,
        "path": declaration.path,
        "content": declaration.content,
        "fingerprint": model.fingerprint,
        "trained_until": declaration.trained_until,
        "refused": None,
    }


@cache
def _versions() -> str:
    packages = [f"{name} {version(name)}" for name in ("nightrank", "duckdb", "polars", "numpy")]
    return ", ".join([*packages, f"python {platform.python_version()}"])
