"""The `[evaluation]` table of the configuration."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from eval_core.common.settings import Section
from eval_core.configuration import value_types
from eval_core.errors import suggestion
from eval_core.metrics import Metric, RankingMetric
from eval_core.metrics.names import DEFAULT_METRICS
from eval_core.readers.file_options import FileOptions
from eval_core.tasks import TASKS, Task
from eval_core.tasks.baselines import baselines_for


class Seen(Section):
    """Which of a user's history leaves their relevance and their lists."""

    events: value_types.EventNames | None = Field(default=None, min_length=1)
    within: value_types.Days | None = None


class CatalogueFile(FileOptions):
    path: str


class Evaluation(Section):
    """The settings that all tasks share. Those of a task stand beside them, and are the fields of its class."""

    model_config = ConfigDict(extra="allow")

    task: str = "user"
    average: Literal["user", "request"] = "user"
    baselines: value_types.Names | None = None  # left out: the task's defaults
    session_gap: value_types.Seconds | None = None
    window: value_types.Days = 7
    metrics: value_types.MetricNames = DEFAULT_METRICS
    sampled: value_types.SamplingNames = ("uniform:100",)
    seen: Seen | None = Seen.model_construct()  # None: keep
    catalogue: CatalogueFile | None = None
    seed: int = 0
    beyond_accuracy: bool = True

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*super().known_keys(), *_task_defaults()]

    @field_validator("seen", mode="before")
    @classmethod
    def _read_seen(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        if given not in ("exclude", "keep"):
            raise ValueError(
                'the value must be "exclude", "keep", or a table such as { events = ["purchase"], within = "30d" }.'
            )
        return {} if given == "exclude" else None

    @field_validator("catalogue", mode="before")
    @classmethod
    def _read_catalogue(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @field_validator("task")
    @classmethod
    def _known_task(cls, given: str) -> str:
        if given not in TASKS:
            raise ValueError(f"there is no task '{given}'. {suggestion(given, TASKS)}")
        return given

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        task = self.chosen_task
        defaults = _task_defaults()
        unused = [
            key
            for key, value in (self.model_extra or {}).items()
            if key not in type(task).model_fields and value != defaults[key]
        ]
        if self.session_gap and not task.reads_sessions:
            unused.append("session_gap")
        if unused:
            raise ValueError(
                f"the task '{self.task}' does not use `{unused[0]}`. Remove that key, or set another `task`."
            )
        for name in self.baselines or ():
            if name not in self.possible_baselines:
                raise ValueError(
                    f"the task '{self.task}' has no baseline '{name}'. {suggestion(name, self.possible_baselines)}"
                )
        main = Metric.parse(self.metrics[0])
        if not isinstance(main, RankingMetric) or not main.higher_is_better:
            raise ValueError(
                f"{main} cannot be the first metric, since that metric decides which model is best. Start with a "
                "metric that rises when relevant items rank higher, such as ndcg@10 or auc."
            )
        return self

    @property
    def chosen_task(self) -> Task:
        """The task, with its settings."""
        task = TASKS[self.task]
        given = self.model_extra or {}
        return task.model_validate({key: given[key] for key in task.model_fields if key in given})

    @property
    def possible_baselines(self) -> tuple[str, ...]:
        return baselines_for(self.chosen_task)

    @property
    def excludes_seen(self) -> bool:
        return self.seen is not None and self.chosen_task.follows_seen

    @property
    def repeats_count(self) -> bool:
        """Whether an item that a user had touched before can be relevant to them."""
        if not self.excludes_seen or self.seen is None:
            return True
        return self.seen.events is not None or self.seen.within is not None


def _task_defaults() -> dict[str, Any]:
    """Return the settings of all tasks, with their defaults."""
    return {key: field.default for task in TASKS.values() for key, field in task.model_fields.items()}
