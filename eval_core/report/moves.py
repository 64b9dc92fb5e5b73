"""A model's main metric on two dates."""

import math
from dataclasses import dataclass
from functools import cached_property

from eval_core.report.published_rows import ReportedRun
from eval_core.results import Row
from eval_core.results.named_metrics import is_lower_better
from eval_core.stats.intervals import ROUNDING


@dataclass(frozen=True)
class Move:
    """How one model's main metric changed from an earlier run to a later one."""

    model: str
    earlier: ReportedRun
    later: ReportedRun

    @property
    def runs(self) -> tuple[ReportedRun, ReportedRun]:
        return self.earlier, self.later

    @property
    def metric(self) -> str:
        return self.later.results.metric

    @property
    def before(self) -> float:
        return float(self._rows[0]["value"])

    @property
    def after(self) -> float:
        return float(self._rows[1]["value"])

    @property
    def change(self) -> float:
        return self.after - self.before

    @property
    def sign(self) -> int:
        """1 for a rise, -1 for a fall, and 0 if the model did not move."""
        if abs(self.change) <= ROUNDING:
            return 0
        return 1 if self.change > 0 else -1

    @property
    def is_clear(self) -> bool:
        """Whether the change lies beyond its 95% interval, with the two dates taken as independent."""
        if not self.sign or any(row["ci_high"] is None for row in self._rows):
            return False
        reaches = (row["ci_high"] - row["value"] for row in self._rows)
        return abs(self.change) > math.hypot(*reaches)

    @property
    def is_for_the_worse(self) -> bool:
        return self.sign == (1 if is_lower_better(self.metric) else -1)

    @cached_property
    def _rows(self) -> list[Row]:
        return [run.results.standings[self.model] for run in self.runs]
