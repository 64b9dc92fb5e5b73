"""One view of a run's tables, with its findings and its answer. Every output words these."""

from collections.abc import Mapping
from typing import Any

Row = Mapping[str, Any]  # of a table, by column
