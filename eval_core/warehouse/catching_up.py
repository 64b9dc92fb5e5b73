"""Let a reader see what was committed, though the writer was stopped before it published."""

from contextlib import closing
from pathlib import Path

import duckdb
from filelock import Timeout

from eval_core.common.machine import describe_machine_fault
from eval_core.warehouse.publishing import has_current_schema, open_published, publish
from eval_core.warehouse.runs import Runs
from eval_core.warehouse.verdict_files import Verdicts

# A reader need not have a configuration. Past this, DuckDB spills to disk.
_MEMORY_LIMIT = "1GB"


def catch_up(warehouse: Path) -> list[str]:
    """Publish if the tables lack a run or a verdict, or are an older release's. Return what the reader should know."""
    if not _is_behind(warehouse):
        return []
    try:
        return publish(warehouse, _MEMORY_LIMIT, wait=False)
    except Timeout:
        return ["Newer results are being published. You are seeing the last published results."]
    except (OSError, duckdb.Error) as error:  # An analyst may have no right to write.
        cause = describe_machine_fault(error) or str(error)
        return [f"These results may lack the newest runs and verdicts, which could not be published. {cause}"]


def _is_behind(warehouse: Path) -> bool:
    runs = Runs(warehouse).committed()
    verdicts = {file.stem for file in Verdicts(warehouse).files()}
    if not runs and not verdicts:  # a copy of metrics.duckdb alone must not be rebuilt from nothing
        return False
    if not has_current_schema(warehouse):
        return True
    with closing(open_published(warehouse)) as connection:
        rows = connection.execute(
            "select run_id from runs union all select verdict_id from verdicts"
        ).fetchall()
    published = {name for (name,) in rows}
    return not verdicts <= published or any(run.id not in published and not run.damage for run in runs)
