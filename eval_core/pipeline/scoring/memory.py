"""How `memory_limit` is shared out among workers, batches and values."""

from eval_core.configuration import Configuration
from eval_core.engine.splitting import BATCH_ROWS

# What each of these takes while a batch is cut or scored, with room to spare.
_BYTES_PER_WORKER = 1_500_000_000
_BYTES_PER_LIST = 8000
_BYTES_PER_ROW = 250
_BYTES_PER_CELL = 40
_BYTES_PER_STORED_ROW = 160


def workers_for(configuration: Configuration) -> int:
    return max(1, configuration.memory_limit // _BYTES_PER_WORKER)


def batch_users(configuration: Configuration) -> int:
    """Return the most users of a batch, which holds every model's lists at once."""
    bytes_per_user = workers_for(configuration) * _BYTES_PER_LIST * max(1, len(configuration.models))
    return min(configuration.batch_users, max(1000, configuration.memory_limit // bytes_per_user))


def batch_rows(configuration: Configuration) -> int:
    return min(BATCH_ROWS, configuration.memory_limit // _BYTES_PER_ROW)


def cells(configuration: Configuration) -> int:
    """Return how many values a worker may hold at once."""
    return configuration.memory_limit // (workers_for(configuration) * _BYTES_PER_CELL)


def needs_files(configuration: Configuration, rows: int) -> bool:
    """Return whether a split of so many rows must be kept in files, and not in this process."""
    return bool(configuration.cluster) or rows * _BYTES_PER_STORED_ROW > configuration.memory_limit
