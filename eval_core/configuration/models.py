"""The `[models.NAME]` tables of the configuration."""

import datetime as dt
import re
from typing import Annotated, Any, Self

from pydantic import Field, Strict, field_validator, model_validator

from eval_core.configuration import value_types
from eval_core.metrics.names import MAX_K, SOURCE_DEPTH
from eval_core.readers.factor_files import is_factor_file
from eval_core.readers.file_options import FileOptions


class ModelSettings(FileOptions):
    path: str | None = None
    scorer: str | None = None
    recipe: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)  # the recipe's, with any ${NAME} as written
    retrain: value_types.Days = 1  # how long a recipe's model is served
    timeout: value_types.Seconds = 3600  # of a recipe's training
    trained_until: Annotated[dt.datetime, Strict()] | Annotated[dt.date, Strict()] | None = None
    since: dt.date = Field(default=dt.date.min, alias="from")
    until: dt.date = dt.date.max
    fallback: str | None = None  # a model or a baseline
    candidates: value_types.CandidateSets | None = None  # the file holds scored candidate sets of this name
    sampled: bool | None = None  # left out: yes, except for a scoring function
    sources: value_types.Names = ()  # other models or baselines, whose first items it ranks
    source_depth: int = Field(default=SOURCE_DEPTH, ge=1, le=MAX_K)

    @field_validator("trained_until", mode="before")
    @classmethod
    def _read_moment(cls, given: Any) -> dt.date | None:
        if given is None or isinstance(given, dt.date):
            return given
        try:
            return (dt.date if len(str(given)) == 10 else dt.datetime).fromisoformat(given)
        except (TypeError, ValueError):
            raise ValueError(f"{given!r} is not a date. Write 2026-03-01 or 2026-03-01T04:00:00Z.") from None

    @property
    def is_dated(self) -> bool:
        """Whether the date picks the output, and so declares where its training data ends."""
        picks = (self.path or "", self.where or "", self.query or "")
        return bool(self.recipe) or "{trained}" in picks[0] or any("{date}" in text for text in picks)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if sum(given is not None for given in (self.path, self.scorer, self.recipe)) != 1:
            raise ValueError("the model needs exactly one of `path`, `scorer` and `recipe`.")
        for key, name in (("scorer", self.scorer), ("recipe", self.recipe)):
            if name and not re.fullmatch(r"[\w.]+(?<!\.py):[\w.]+", name):
                raise ValueError(
                    f"the {key} '{name}' does not name a function. Write it as \"package:function\", without .py."
                )
        if not self.recipe and (unused := sorted({"params", "retrain", "timeout"} & self.model_fields_set)):
            raise ValueError(f"`{unused[0]}` applies only to a model with a `recipe`. Remove that key.")
        if self.recipe and self.trained_until:
            raise ValueError(
                "a `recipe` is trained up to each date that is evaluated. Remove `trained_until`."
            )
        if self.trained_until is None and not self.is_dated:
            raise ValueError(
                "the model does not say where its training data ends, so a leak could not be ruled out. Add "
                "`trained_until = YYYY-MM-DD`, or put {date} or {trained} in its path."
            )
        if self.candidates and (not self.path or self.fallback or is_factor_file(self.path)):
            raise ValueError(
                "`candidates` applies only to a file of scored pairs, and cannot be combined with `fallback`."
            )
        if "source_depth" in self.model_fields_set and not self.sources:
            raise ValueError(
                "`source_depth` is set without `sources`. Name the sources, or remove `source_depth`."
            )
        return self
