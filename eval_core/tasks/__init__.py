"""The tasks and their baselines. A task cuts requests from the log, and all that follows is shared. No I/O.

To add either, subclass `Task` or `Baseline` and give it a `name`. docs/architecture.md says what each needs.
"""

from eval_core.tasks import next_item, related_items, rerank, user  # noqa: F401  Importing registers them.
from eval_core.tasks.baselines import BASELINES, Baseline
from eval_core.tasks.shard import Cut, Shard
from eval_core.tasks.task import TASKS, Count, Task

__all__ = ["BASELINES", "TASKS", "Baseline", "Count", "Cut", "Shard", "Task"]
