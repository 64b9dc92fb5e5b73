"""The `[evaluation]` table of the configuration."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from eval_core.common.settings import Section
from eval_core.configuration import values
from eval_core.errors import suggestion
from eval_core.metrics import Metric, RankingMetric
from eval_core.metrics.names import DEFAULT_METRICS
from eval_core.readers.options import FileOptions
from eval_core.tasks import TASKS

# Settings that only some tasks use, with the units of those tasks.
_ONLY_FOR = {"reloads": ("step",), "session_gap": ("step", "basket"), "max_basket": ("step", "basket")}


class Seen(Section):
    """Which of a user's history leaves their relevance and their lists."""

    events: values.EventNames | None = Field(default=None, min_length=1)
    within: values.Days | None = None


class CatalogueFile(FileOptions):
    path: str


class Evaluation(Section):
    task: str = "user"
    requests: Literal["one", "all"] = "one"
    average: Literal["user", "request"] = "user"
    baselines: values.Names | None = None  # left out: the task's own
    reloads: Literal["drop", "keep"] = "drop"
    session_gap: values.Seconds | None = None
    max_basket: int = Field(default=2000, ge=2, le=20_000)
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

    @field_validator("task")
    @classmethod
    def _known_task(cls, given: str) -> str:
        if given not in TASKS:
            raise ValueError(f"there is no task '{given}'. {suggestion(given, TASKS)}")
        return given

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        task, main = TASKS[self.task], Metric.parse(self.metrics[0])
        for key, units in _ONLY_FOR.items():
            if getattr(self, key) != type(self).model_fields[key].default and task.unit not in units:
                raise ValueError(
                    f"has `{key}`, which the task '{self.task}' does not use. Remove it, or set `task`."
                )
        for name in self.baselines or ():
            if name not in self.possible_baselines:
                raise ValueError(
                    f"the task '{self.task}' has no baseline '{name}'. {suggestion(name, self.possible_baselines)}"
                )
        if not isinstance(main, RankingMetric) or not main.higher_is_better:
            raise ValueError(
                f"has {main} as its first metric, by which models are put in order. Put one first that rises as "
                "relevant items do, such as ndcg@10 or auc."
            )
        return self

    @property
    def possible_baselines(self) -> tuple[str, ...]:
        return *TASKS[self.task].baselines, *TASKS[self.task].further_baselines, "random"

    @property
    def excludes_seen(self) -> bool:
        return self.seen is not None and TASKS[self.task].unit in ("user", "step")

    @property
    def repeats_count(self) -> bool:
        """Whether an item that a user had touched before can be relevant to them."""
        return not (
            self.excludes_seen and self.seen and self.seen.events is None and self.seen.within is None
        )
