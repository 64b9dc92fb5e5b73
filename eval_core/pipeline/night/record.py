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
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.side_inputs import dated
from eval_core.pipeline.scoring.sources import Source, digest
from eval_core.readers.sources.files import fingerprint

_MODEL = pl.Struct(
    dict.fromkeys(("name", "kind", "path", "content", "fingerprint"), pl.String)
    | {"trained_until": pl.Datetime("us"), "refused": pl.String}
)
_MEANING: dict[str, Any] = {
    "timezone": True,
    "day_starts": True,
    "log": {"columns", "where", "query", "duplicates"},
    "relevance": True,
    "evaluation": {"window", "seen", "catalogue", "seed"},
}
_MEASURED: dict[str, Any] = {"segments": True, "impressions": True, "evaluation": {"beyond_accuracy"}}


def definition(configuration: Configuration) -> str:
    """A fingerprint of the settings that change what a number means. Defaults, written out or not, add nothing."""
    settings = configuration.model_dump(include=_MEANING, exclude_defaults=True)
    return digest({name: table for name, table in settings.items() if table != {}})[:8]


@dataclass(frozen=True)
class Fingerprints:
    data: str  # the users, relevance and catalogue that every model is judged on
    settings: str  # what is measured on them

    @classmethod
    def of(cls, project: Project, window: Window) -> "Fingerprints":
        configuration = project.configuration
        catalogue, impressions = configuration.evaluation.catalogue, configuration.impressions

        def content(path: str | None) -> str | None:
            return fingerprint(configuration.locate(dated(path, window.date))) if path else None

        events = project.timeline.digest(window.read_until)
        measured = configuration.model_dump(include=_MEASURED, exclude_defaults=True)
        files = content(configuration.segments.attributes), content(impressions.path if impressions else None)
        return cls(
            digest(
                definition(configuration),
                events,
                content(catalogue.path if catalogue else None),
                window.incomplete_because,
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
    return pl.DataFrame([row], schema_overrides={"incomplete_because": pl.String, "models": pl.List(_MODEL)})


def _describe(source: Source) -> dict[str, Any]:
    return {field: getattr(source, field, None) for field in _MODEL.to_schema()}


@cache
def _versions() -> dict[str, str]:
    packages = ("nightrank", "duckdb", "polars", "numpy")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}
