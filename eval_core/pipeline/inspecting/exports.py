"""Files for other programs: leak-free training data, and candidate sets to score."""

import datetime as dt
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from eval_core.common.sqlfiles import literal, statement
from eval_core.configuration import Configuration
from eval_core.engine.scoring import Plan, batch_size
from eval_core.errors import InputError
from eval_core.pipeline.inspecting.inspection import inspect
from eval_core.pipeline.project import open_project
from eval_core.ranking.candidates import Sampling, is_sampling
from eval_core.readers.sources.files import covers

_FORMATS = {".parquet": "parquet", ".csv": "csv"}


@dataclass(frozen=True)
class Exported:
    date: dt.date
    rows: int
    caution: str | None


def export_history(configuration: Configuration, out: Path, date: dt.date | None) -> Exported:
    with _replacing(out, configuration) as draft, open_project(configuration) as project:
        window, timeline = project.window(date), project.timeline
        if timeline.first_day >= window.date:
            raise InputError(
                f"There is no history before {window.date}: the log starts on {timeline.first_day}."
            )
        further = "".join(f", {role}" for role in ("event", "value") if role in project.log.columns)
        copy = statement("export/history", further_columns=further, file=literal(draft), format=_format(out))
        cutoff = min(window.start, window.read_until)
        [(rows,)] = project.store.connection.execute(copy, {"cutoff": cutoff}).fetchall()
        project.store.commit()
    stops_early = (window.date - timeline.last_day).days > 1
    return Exported(window.date, rows, f"The log ends on {timeline.last_day}." if stops_early else None)


def export_candidates(
    configuration: Configuration, out: Path, date: dt.date | None, sampling: Sampling
) -> Exported:
    """Sets are in the order of their ids as text, which says nothing of what is relevant."""
    with _replacing(out, configuration) as draft, inspect(configuration, date) as inspection:
        plan, rows = Plan(inspection.models.catalogue, (), (), configuration.evaluation.seed), 0
        parts: list[Path] = []
        for _, batch in inspection.scored_batches():
            for some in batch.cut(batch_size(len(batch), sampling.size)):
                sets = plan.draw(some, sampling)
                ids = {
                    "user_id": some.user_ids.gather(sets.request),
                    "item_id": plan.catalogue.items.ids.gather(sets.item),
                }
                parts.append(inspection.workspace.folder / f"candidates-{len(parts)}.parquet")
                pl.DataFrame(ids).sort("user_id", "item_id").write_parquet(parts[-1], compression="lz4")
                rows += len(sets)
        whole = pl.scan_parquet(parts, glob=False, hive_partitioning=False)
        whole.sink_parquet(draft) if _format(out) == "parquet" else whole.sink_csv(draft)
    cause = inspection.window.incomplete_because
    caution = f"The window is incomplete, as {cause}, so these sets will not last." if cause else None
    return Exported(inspection.window.date, rows, caution)


def default_sampling(configuration: Configuration) -> str:
    """The sets that a model declares, or else the first that are evaluated."""
    declared = [
        model.candidates for model in configuration.models.values() if is_sampling(model.candidates or "")
    ]
    return next(filter(None, [*declared, *configuration.samplings]), "uniform:100")


def _format(out: Path) -> str:
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"{out} must end in {' or '.join(_FORMATS)}, which chooses its format.")
    return _FORMATS[out.suffix.lower()]


def _names(pattern: str, file: Path, configuration: Configuration) -> bool:
    """Whether a path, folder or glob of the configuration takes in the file."""
    place = Path(configuration.locate(pattern)).resolve()
    if "**" in pattern:
        return covers(str(place), str(file))
    return file.is_relative_to(place) or any(own.match(str(place)) for own in (file, *file.parents))


@contextmanager
def _replacing(out: Path, configuration: Configuration) -> Iterator[Path]:
    """A file to write, which becomes `out` only once it is whole."""
    _format(out)
    target, log = out.resolve(), configuration.log.path
    for pattern in [log] if isinstance(log, str) else log:
        if _names(pattern, target, configuration):
            raise InputError(f"{out} would be read as part of the log, '{pattern}'. Write it somewhere else.")
    tables = (*configuration.models.values(), configuration.evaluation.catalogue, configuration.impressions)
    for path in (configuration.segments.attributes, *(table.path for table in tables if table)):
        if (
            path
            and target.exists()
            and _names(re.sub(r"\{(date|trained)\}", "*", path), target, configuration)
        ):
            raise InputError(f"{out} is the input '{path}', and would be lost. Write it somewhere else.")
    if target.is_relative_to(configuration.warehouse_folder.resolve()):
        raise InputError(f"{out} is inside the warehouse. Write it somewhere else.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
