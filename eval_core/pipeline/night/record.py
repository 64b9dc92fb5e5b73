"""A run's account of itself: what it read, what its numbers mean, and what made them."""

import datetime as dt
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import polars as pl

from eval_core.configuration import Configuration
from eval_core.events.calendar import Window, utc_now
from eval_core.hiding import hide_secrets
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.side_inputs import dated_content
from eval_core.pipeline.scoring.sources import Source, digest
from eval_core.readers.options import FileOptions

_MODEL = pl.Struct(
    dict.fromkeys(("name", "kind", "path", "content", "fingerprint"), pl.String)
    | {"trained_until": pl.Datetime("us"), "refused": pl.String}
)
_MEANING: dict[str, Any] = {
    "timezone": True,
    "day_starts": True,
    "log": {"columns", "where", "query", "duplicates", "missing_ids"},
    "relevance": True,
    "evaluation": {"task", "average", "session_gap", "window", "seen", "catalogue", "seed"},
}
_MEASURED: dict[str, Any] = {
    "segments": True,
    "items": True,
    "impressions": True,
    "gate": {"find_leaks"},
    "evaluation": {"beyond_accuracy", "baselines"},
}


def definition(configuration: Configuration) -> str:
    """Return a fingerprint of the settings that change what a number means. Defaults add nothing."""
    settings = _settings(configuration, _MEANING)
    if of_task := configuration.task.model_dump(exclude_defaults=True):
        settings["evaluation"] = settings.get("evaluation", {}) | of_task
    return digest(settings)[:8]


def _settings(configuration: Configuration, keys: dict[str, Any]) -> dict[str, Any]:
    settings = configuration.model_dump(include=keys, exclude_defaults=True)
    return {name: table for name, table in settings.items() if table != {}}


@dataclass(frozen=True)
class Fingerprints:
    data: str  # the users, relevance and catalogue that every model is judged on
    settings: str  # what is measured on them

    @classmethod
    def of(cls, project: Project, window: Window) -> "Fingerprints":
        configuration = project.configuration
        catalogue, impressions = configuration.evaluation.catalogue, configuration.impressions

        def content(options: FileOptions | None, path: str | None = None) -> str | None:
            return dated_content(configuration, path or getattr(options, "path", None), options, window.date)

        segments, items = configuration.segments, configuration.items
        events = project.timeline.digest(window.read_until)
        measured = _settings(configuration, _MEASURED)
        files = [content(segments, segments.attributes), content(impressions)]
        # The log grows nightly, and its events before the window's end are in the other fingerprint.
        files += [content(items)] if items and items.path not in configuration.log.paths else []
        slates = [files[1], measured["impressions"]] if configuration.task.graded_from == "impression" else []
        return cls(
            digest(
                definition(configuration),
                events,
                content(catalogue),
                window.incomplete_because,
                *slates,
            ),
            digest(
                configuration.evaluation.metrics,
                configuration.samplings,
                measured,
                files,
                _versions()["nightrank"],
            ),
        )


def run_row(
    project: Project,
    window: Window,
    kind: str,
    fingerprints: Fingerprints,
    sources: Sequence[Source],
    refusals: Mapping[str, str],
    started: dt.datetime,
) -> pl.DataFrame:
    configuration = project.configuration
    models = {source.name: _describe(source) for source in sources}
    models |= {
        name: models.get(name, {"name": name}) | {"refused": cause} for name, cause in refusals.items()
    }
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
        "main_metric": configuration.evaluation.metrics[0],
        "data_fingerprint": fingerprints.data,
        "settings_fingerprint": fingerprints.settings,
        "models": list(models.values()),
        "configuration": configuration.model_dump_json(by_alias=True, exclude_defaults=True),
        "versions": ", ".join(f"{name} {number}" for name, number in _versions().items()),
        "timings": timings,
        "started_at": started,
        "finished_at": utc_now(),
    }
    return pl.DataFrame(
        [row],
        schema_overrides={
            "log_version": pl.String,
            "incomplete_because": pl.String,
            "models": pl.List(_MODEL),
        },
    )


def _describe(source: Source) -> dict[str, Any]:
    return {field: getattr(source, field, None) for field in _MODEL.to_schema()}


@cache
def _versions() -> dict[str, str]:
    packages = ("nightrank", "duckdb", "polars", "numpy")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}
