"""The tables of nightrank.toml. docs/configuration.md describes every key."""

import datetime as dt
from itertools import pairwise
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeFloat, PrivateAttr, ValidationInfo, field_validator, model_validator

from eval_core.common.settings import Section
from eval_core.common.user_code import UserCode
from eval_core.configuration import value_types
from eval_core.configuration.evaluation import Evaluation
from eval_core.configuration.gate_rules import GateRules
from eval_core.configuration.log import LogOptions
from eval_core.configuration.models import ModelSettings
from eval_core.configuration.publish import Publish
from eval_core.configuration.schedule_settings import Schedule
from eval_core.errors import suggestion
from eval_core.metrics import Metric
from eval_core.metrics.names import check_outcomes, outcome_names, parse_metrics
from eval_core.ranking.candidates import is_sampling
from eval_core.readers.file_options import FileOptions, LiftUnit
from eval_core.readers.sources.database_files import database_file, seen_from
from eval_core.readers.sources.remote import is_remote
from eval_core.readers.sources.variables import expand
from eval_core.tasks import Task
from eval_core.tasks.baselines import RESERVED


class RelevanceRule(Section):
    events: dict[str, NonNegativeFloat] | None = Field(default=None, min_length=1)
    min_rating: float | None = None
    thresholds: tuple[float, ...] | None = Field(default=None, min_length=1)
    sql: str | None = None

    @field_validator("events")
    @classmethod
    def _one_spelling(cls, given: dict[str, float]) -> dict[str, float]:
        grades = {value_types.event_name(name): grade for name, grade in sorted(given.items())}
        if len(grades) < len(given):
            raise ValueError(
                "an event is named twice. Names that differ only in case or padding are the same event."
            )
        return grades

    @property
    def rules(self) -> list[str]:
        """The keys of the rules that are set."""
        return sorted(self.model_fields_set & RelevanceRule.model_fields.keys())

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        rules = self.rules
        if len(rules) > 1 and rules != ["events", "thresholds"]:
            raise ValueError(
                f"both `{rules[0]}` and `{rules[1]}` are set. Keep one rule, or combine them in `sql`."
            )
        if any(low >= high for low, high in pairwise(self.thresholds or ())):
            raise ValueError("the thresholds must rise, such as [1, 5, 20].")
        return self


class OutcomeRule(RelevanceRule):
    harm: bool = False  # less of it is better

    @model_validator(mode="after")
    def _has_a_rule(self) -> Self:
        if not self.rules:
            raise ValueError(
                "the outcome has no rule. Give it any rule of [relevance], such as events = { purchase = 1 }."
            )
        return self


class EligibilityFile(FileOptions):
    path: str
    match: value_types.Names = ()  # its columns that must equal the user's attributes


class Segments(FileOptions):
    attributes: str | None = None
    by: value_types.Names | None = None
    enabled: bool = True


class Items(FileOptions):
    path: str | None = None  # left out: the log's
    # Left out: every other column of a file of items, and no column of the log.
    attributes: value_types.Names | None = None
    segments: value_types.Names = ()  # attributes by which relevant items are segmented


class Impressions(FileOptions):
    path: str
    k: int = Field(default=10, ge=1, le=1000)
    position_curve: tuple[float, ...] | None = None


class Experiments(FileOptions):
    path: str
    unit: LiftUnit | None = None


class Configuration(Section):
    warehouse: str = "warehouse"
    timezone: value_types.Zone = "UTC"
    day_starts: dt.time = dt.time()
    memory_limit: value_types.Bytes = 4_000_000_000
    batch_users: int = Field(default=50_000, ge=1)
    cluster: str | None = None
    plugins: value_types.Names = ()  # modules that define metrics, tasks, baselines or sources
    log: LogOptions
    relevance: RelevanceRule = Field(default_factory=RelevanceRule)
    outcomes: dict[str, OutcomeRule] = Field(default_factory=dict)
    eligibility: EligibilityFile | None = None
    evaluation: Evaluation = Field(default_factory=Evaluation)
    models: dict[str, ModelSettings] = Field(default_factory=dict)
    segments: Segments = Field(default_factory=Segments)
    items: Items | None = None
    impressions: Impressions | None = None
    experiments: Experiments | None = None
    gate: GateRules = Field(default_factory=GateRules, validate_default=True)
    schedule: Schedule = Field(default_factory=Schedule)
    publish: Publish = Field(default_factory=Publish)

    _file: Path = PrivateAttr()

    @field_validator("day_starts")
    @classmethod
    def _whole_minute(cls, given: dt.time) -> dt.time:
        if given.second or given.microsecond or given.tzinfo:
            raise ValueError('the time must be a whole minute in the configured zone, such as "04:00".')
        return given

    @field_validator("models")
    @classmethod
    def _no_baseline_names(cls, given: dict[str, ModelSettings]) -> dict[str, ModelSettings]:
        if taken := [name for name in given if name.lower() in RESERVED]:
            raise ValueError(f"'{taken[0]}' is the name of a baseline. Give the model another name.")
        return given

    @field_validator("outcomes")
    @classmethod
    def _normalise_outcome_names(cls, given: dict[str, OutcomeRule]) -> dict[str, OutcomeRule]:
        return dict(zip(outcome_names(given), given.values(), strict=True))

    @field_validator("gate")
    @classmethod
    def _gate_on_the_main_metric(cls, given: GateRules, info: ValidationInfo) -> GateRules:
        """Give the gate the main metric, unless it names its own or the main metric can be negative."""
        main = info.data["evaluation"].metrics[0] if "evaluation" in info.data else given.metric
        inherits = "metric" not in given.model_fields_set and Metric.parse(main).bounds[0] >= 0
        return given.model_copy(update={"metric": main}) if inherits else given

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        if self.task.graded_from == "impression" and not self.impressions:
            raise ValueError(
                f"the task '{self.task.name}' reorders what was shown. Add [impressions], with its `path`."
            )
        for name in self.models:
            self._check_fallbacks(name)
            self._check_sources(name)
        check_outcomes(parse_metrics(self.evaluation.metrics), self.outcomes, self.harms)
        if self.outcomes and not self.task.cuts_outcomes:
            raise ValueError(
                f"the task '{self.task.name}' has no outcomes. Remove [outcomes], or set another `task`."
            )
        if self.eligibility:
            self._check_eligibility(self.eligibility)
        return self

    def _check_eligibility(self, eligibility: EligibilityFile) -> None:
        if not self.task.follows_eligibility:
            raise ValueError(
                f"the task '{self.task.name}' does not use [eligibility]. Remove it, or set another `task`."
            )
        if eligibility.match and not self.segments.attributes:
            raise ValueError(
                f"[eligibility] matches users by '{eligibility.match[0]}', but there is no file of users' "
                "attributes. Name that file with `attributes` under [segments]."
            )

    def _check_sources(self, name: str) -> None:
        """Each of a model's sources must be another model or a baseline, and all must rank the catalogue."""
        sources = self.models[name].sources
        if name in sources:
            raise ValueError(
                f"models.{name}.sources names the model itself. Name the models whose items it ranks."
            )
        for source in sources:
            if source not in self.model_names:
                others = [known for known in self.model_names if known != name]
                raise ValueError(
                    f"models.{name}.sources names '{source}', which is not a model or a baseline. "
                    f"{suggestion(source, others)}"
                )
        for member in (name, *sources) if sources else ():
            has_given_sets = member in self.models and self.models[member].candidates
            if has_given_sets or not self.task.candidates.is_catalogue:
                raise ValueError(
                    f"models.{name}.sources needs rankings of the catalogue, but '{member}' only orders given "
                    "candidates. Remove `sources`."
                )

    def _check_fallbacks(self, name: str) -> None:
        """Follow a model's fallbacks. Each must be known, must rank the catalogue, and may come only once."""
        chain = [name]
        while name in self.models and (fallback := self.models[name].fallback):
            usable = [known for known in self.model_names if known not in chain]
            scores_given_sets = fallback in self.models and self.models[fallback].candidates
            if fallback not in usable or scores_given_sets:
                if fallback in chain:
                    cause = "the fallbacks would form a loop"
                elif scores_given_sets:
                    cause = "that model only scores candidate sets"
                else:
                    cause = "no model or baseline has that name"
                others = [known for known in usable if known != fallback]
                raise ValueError(
                    f"models.{name}.fallback cannot be '{fallback}', as {cause}. {suggestion(fallback, others)}"
                )
            chain.append(fallback)
            name = fallback

    @property
    def task(self) -> Task:
        return self.evaluation.chosen_task

    @property
    def harms(self) -> tuple[str, ...]:
        return tuple(name for name, outcome in self.outcomes.items() if outcome.harm)

    @property
    def model_names(self) -> list[str]:
        """The names of the models, and of the baselines that suit the task."""
        return [*self.models, *self.evaluation.possible_baselines]

    @property
    def baselines(self) -> tuple[str, ...]:
        """The baselines to score, with those that are a model's sources. A model replaces a baseline of its name."""
        names = self.evaluation.baselines
        if names is None:
            names = self.task.default_baselines(repeats_count=self.evaluation.repeats_count)
        sources = [source for model in self.models.values() for source in model.sources]
        return tuple(name for name in dict.fromkeys((*names, *sources, "random")) if name not in self.models)

    @property
    def file(self) -> Path:
        return self._file

    @property
    def folder(self) -> Path:
        return self._file.parent

    @property
    def user_code(self) -> UserCode:
        scorers = (model.scorer or model.recipe for model in self.models.values())
        return UserCode(str(self.folder), self.plugins, tuple(filter(None, scorers)))

    @property
    def warehouse_folder(self) -> Path:
        return Path(self.locate(self.warehouse))

    @property
    def samplings(self) -> tuple[str, ...]:
        """The samplings in `sampled`, and those that a model has scored, so that other models can be compared."""
        if not self.task.candidates.is_catalogue:
            return ()
        declared = (model.candidates or "" for model in self.models.values())
        return tuple(dict.fromkeys([*self.evaluation.sampled, *filter(is_sampling, declared)]))

    def locate(self, path: str) -> str:
        """Return a path as seen from the file. A server's URL keeps its ${NAME}, which may hold a password."""
        expanded = expand(path)
        if database_file(expanded):
            return seen_from(self.folder, expanded)
        return path if is_remote(expanded) else str(self.folder / Path(expanded).expanduser())
