"""The tasks. Each cuts requests from the log, and everything after that is shared. No I/O."""

from eval_core.tasks.next_item import NEXT_ITEM
from eval_core.tasks.related_items import RELATED_ITEMS
from eval_core.tasks.rerank import RERANK
from eval_core.tasks.shard import Task
from eval_core.tasks.user import USER

TASKS: dict[str, Task] = {task.name: task for task in (USER, NEXT_ITEM, RELATED_ITEMS, RERANK)}
