"""The tables of nightrank.toml. docs/configuration.md describes every key."""

import datetime as dt
import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PrivateAttr, Strict, field_validator, model_validator

from eval_core.common.settings import Section
from eval_core.configuration import values
from eval_core.configuration.gate import GateRules
from eval_core.configuration.log import LogOptions
from eval_core.configuration.publish import Publish
from eval_core.configuration.schedule import Schedule
from eval_core.metrics.names import DEFAULT_METRICS
from eval_core.ranking.baselines import BASELINES
from eval_core.ranking.candidates import is_sampling
from eval_core.readers.options import FileOptions
from eval_core.readers.sources.connections import expand
from eval_core.readers.sources.files import is_remote


class RelevanceRule(Section):
    events: dict[str, NonNegativeFloat] | None = Field(default=None, min_length=1)
    min_rating: float | None = None
    thresholds: tuple[float, ...] | None = Field(default=None, min_length=1)
    sql: str | None = None

    @field_validator("events")
    @classmethod
    def _one_spelling(cls, given: dict[str, float]) -> dict[str, float]:
        grades = {values.event_name(name): grade for name, grade in sorted(given.items())}
        if len(grades) < len(given):
            raise ValueError("names an event twice. Case and padding do not tell events apart.")
        return grades

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        rules = sorted(self.model_fields_set)
        if len(rules) > 1 and rules != ["events", "thresholds"]:
            raise ValueError(f"has both {rules[0]} and {rules[1]}. Keep one, or combine them in `sql`.")
        if any(low >= high for low, high in pairwise(self.thresholds or ())):
            raise ValueError("needs thresholds that rise, such as [1, 5, 20].")
        return self


class Seen(Section):
    """Which of a user's history leaves their relevance and their lists."""

    events: values.EventNames | None = Field(default=None, min_length=1)
    within: values.Days | None = None


class CatalogueFile(FileOptions):
    path: str


class Evaluation(Section):
    window: values.Days = 7
    metrics: values.MetricNames = DEFAULT_METRICS
    sampled: values.SamplingNames = ("uniform:100",)
    seen: Seen | None = Seen.model_construct()  # None: keep
    catalogue: CatalogueFile | None = None
    seed: int = 0
    beyond_accuracy: bool = True

    @field_validator("seen", mode="before")
    @classmethod
    def _read_seen(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        if given not in ("exclude", "keep"):
            raise ValueError(
                'must be "exclude", "keep", or such as { events = ["purchase"], within = "30d" }.'
            )
        return {} if given == "exclude" else None

    @field_validator("catalogue", mode="before")
    @classmethod
    def _read_catalogue(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


class ModelSettings(FileOptions):
    path: str | None = None
    scorer: str | None = None
    trained_until: Annotated[dt.datetime, Strict()] | Annotated[dt.date, Strict()] | None = None
    since: dt.date = Field(default=dt.date.min, alias="from")
    until: dt.date = dt.date.max
    fallback: Literal["popular"] | None = None
    candidates: values.CandidateSets | None = None  # the file holds scored candidate sets of this name
    sampled: bool | None = None  # left out: yes, except for a scoring function

    @field_validator("trained_until", mode="before")
    @classmethod
    def _read_moment(cls, given: Any) -> dt.date | None:
        if given is None or isinstance(given, dt.date):
            return given
        try:
            return (dt.date if len(str(given)) == 10 else dt.datetime).fromisoformat(given)
        except (TypeError, ValueError):
            raise ValueError(f"{given!r} is no date. Write 2026-03-01 or 2026-03-01T04:00:00Z.") from None

    @property
    def is_dated(self) -> bool:
        """Whether the date picks the output, and so declares where its training data ends."""
        picks = (self.path or "", self.where or "", self.query or "")
        return "{trained}" in picks[0] or any("{date}" in text for text in picks)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.path is None) == (self.scorer is None):
            raise ValueError("needs either `path` or `scorer`.")
        if self.scorer and not re.fullmatch(r"[\w.]+(?<!\.py):[\w.]+", self.scorer):
            raise ValueError(
                f"has the scorer '{self.scorer}'. Write it as \"package:function\", without .py."
            )
        if self.trained_until is None and not self.is_dated:
            raise ValueError(
                "does not say where its training data ends, so a leak could not be ruled out. "
                "Add `trained_until = YYYY-MM-DD`, or put {date} or {trained} in its path."
            )
        if self.candidates and (self.scorer or self.fallback or str(self.path).lower().endswith(".npz")):
            raise ValueError("has `candidates`, which is for a file of scored pairs with no `fallback`.")
        return self


class Segments(FileOptions):
    attributes: str | None = None
    by: values.Names | None = None
    enabled: bool = True


class Impressions(FileOptions):
    path: str
    k: int = Field(default=10, ge=1, le=1000)
    position_curve: tuple[float, ...] | None = None


class Configuration(Section):
    warehouse: str = "warehouse"
    timezone: values.Zone = "UTC"
    day_starts: dt.time = dt.time()
    memory_limit: values.Bytes = 4_000_000_000
    batch_users: int = Field(default=25_000, ge=1)
    cluster: str | None = None
    log: LogOptions
    relevance: RelevanceRule = Field(default_factory=RelevanceRule)
    evaluation: Evaluation = Field(default_factory=Evaluation)
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    segments: Segments = Field(default_factory=Segments)
    impressions: Impressions | None = None
    gate: GateRules = Field(default_factory=GateRules)
    schedule: Schedule = Field(default_factory=Schedule)
    publish: Publish = Field(default_factory=Publish)

    _file: Path = PrivateAttr()

    @field_validator("day_starts")
    @classmethod
    def _whole_minute(cls, given: dt.time) -> dt.time:
        if given.second or given.microsecond or given.tzinfo:
            raise ValueError('must be a whole minute in the configured zone, such as "04:00".')
        return given

    @field_validator("models")
    @classmethod
    def _no_baseline_names(cls, given: dict[str, ModelSettings]) -> dict[str, ModelSettings]:
        if taken := [name for name in given if name.lower() in BASELINES]:
            raise ValueError(f"has a model called '{taken[0]}', as a baseline is. Give it another name.")
        return given

    @property
    def file(self) -> Path:
        return self._file

    @property
    def folder(self) -> Path:
        return self._file.parent

    @property
    def warehouse_folder(self) -> Path:
        return Path(self.locate(self.warehouse))

    @property
    def samplings(self) -> tuple[str, ...]:
        """Those asked for, and those of models that score candidate sets, which need others to compare with."""
        declared = (model.candidates or "" for model in self.models.values())
        return tuple(dict.fromkeys([*self.evaluation.sampled, *filter(is_sampling, declared)]))

    def locate(self, path: str) -> str:
        """Return a path as seen from the file. A URL keeps its ${NAME}, which may hold a password."""
        return path if is_remote(expand(path)) else str(self.folder / Path(expand(path)).expanduser())
