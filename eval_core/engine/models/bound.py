"""A model that was checked against a split, and can rank any of its batches in any process."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from eval_core.engine.coded_split import CodedSplit
from eval_core.ranking.fallback import WithFallback
from eval_core.ranking.placements import Ranker


@dataclass(frozen=True, eq=False)
class BoundModel:
    kind: Literal["lists", "factors", "function", "baseline"]
    ranker_of: Callable[[CodedSplit, int], Ranker]  # for a batch, by its number
    counts: dict[str, int] = field(default_factory=dict)
    has_top: bool = True  # whether some items come first
    must_score_all: str | None = None  # its name, if it may leave no shown item out
    reading: str | None = None  # which columns of its table were taken for what
    # These are as in its `Model`.
    fallback: "BoundModel | None" = None
    candidates: str | None = None
    sampled: bool = True
    is_recipe: bool = False

    @property
    def is_scorer(self) -> bool:
        """Whether it or a fallback computes scores while a batch is ranked."""
        return self.kind in ("factors", "function") or bool(self.fallback and self.fallback.is_scorer)

    def ranker(self, split: CodedSplit, number: int) -> Ranker:
        ranker = self.ranker_of(split, number)
        if not self.candidates:
            ranker = split.task.candidates.ranked_by(ranker, self.must_score_all)
        return WithFallback(ranker, self.fallback.ranker(split, number)) if self.fallback else ranker


class SharedRanker:
    """Builds one ranker for all the batches of a process, as `build(split, *arguments)`."""

    def __init__(self, build: Callable[..., Ranker], *arguments: Any) -> None:
        self._build = build
        self._arguments = arguments
        self._ranker: Ranker | None = None

    def __call__(self, split: CodedSplit, number: int) -> Ranker:
        if self._ranker is None:
            self._ranker = self._build(split, *self._arguments)
        return self._ranker

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a worker the way to build it, which is far smaller than the ranker."""
        return SharedRanker, (self._build, *self._arguments)
