"""Files for other programs: leak-free training data, requests and candidate sets to answer, and the truth."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from eval_core.common.arrays import stable_order
from eval_core.common.files import replacing
from eval_core.configuration import Configuration
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.requests import Requests, truth_rows
from eval_core.errors import InputError
from eval_core.pipeline.inspecting.inspection import inspect
from eval_core.pipeline.project import open_project
from eval_core.pipeline.scoring.history_file import write_history
from eval_core.ranking.candidates import Sampling, is_sampling, with_negatives
from eval_core.ranking.draws import Sampler
from eval_core.readers.sources.paths import covers

_FORMATS = {".parquet": "parquet", ".csv": "csv"}
_PAIRS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Exported:
    date: dt.date
    rows: int
    caution: str | None


def export_history(configuration: Configuration, out: Path, date: dt.date | None) -> Exported:
    with _replacing(out, configuration) as draft, open_project(configuration) as project:
        window = project.window(date)
        rows = write_history(project, min(window.start, window.read_until), draft, _format(out))
        project.store.commit()
    last_day = project.timeline.last_day
    stops_early = (window.date - last_day).days > 1
    return Exported(window.date, rows, f"The log ends on {last_day}." if stops_early else None)


def export_truth(configuration: Configuration, out: Path, date: dt.date | None) -> Exported:
    return _export(configuration, out, date, lambda split: map(truth_rows, split))


def export_requests(
    configuration: Configuration, out: Path, date: dt.date | None, *, allow_answers: bool = False
) -> Exported:
    """Write what a model may know of each request."""
    task = configuration.task
    if task.exported_answers and not allow_answers:
        raise InputError(
            f"{task.exported_answers} If your program answers each row from that row alone, add --allow-answers."
        )
    return _export(
        configuration, out, date, lambda split: Requests(split).in_slices(), contexts=task.has_contexts
    )


def export_candidates(
    configuration: Configuration, out: Path, date: dt.date | None, sampling: Sampling
) -> Exported:
    """Write each request's candidate set in the order of the ids as text, which says nothing of what is relevant."""
    task = configuration.task
    if not task.candidates.is_catalogue or task.keys == ("seed",):
        raise InputError(
            f"The task '{task.name}' has no candidate sets to score. Use `nightrank export requests`."
        )

    def sets(split: CodedSplit) -> Iterator[pl.DataFrame]:
        sampler = Sampler(
            split.catalogue, weighted=sampling.kind == "popular", seed=configuration.evaluation.seed
        )
        for batch in split:
            scored = batch.of_requests(np.flatnonzero(batch.is_scored))
            for some in scored.cut(np.full(len(scored), sampling.size), _PAIRS_AT_ONCE):
                pairs = with_negatives(some, sampler.draw(some, sampling.size))
                order = stable_order(pairs.request, split.catalogue.text_rank[pairs.item])
                yield some.keys()[pairs.request].with_columns(
                    item_id=split.catalogue.items.ids.gather(pairs.item[order])
                )

    return _export(configuration, out, date, sets)


def _export(
    configuration: Configuration,
    out: Path,
    date: dt.date | None,
    parts: Callable[[CodedSplit], Iterable[pl.DataFrame]],
    *,
    contexts: bool = False,
) -> Exported:
    with (
        _replacing(out, configuration) as draft,
        inspect(configuration, date, contexts=contexts) as (window, split),
        TemporaryDirectory(dir=draft.parent, prefix=".") as folder,
    ):
        is_csv = _format(out) == "csv"
        files: list[Path] = []
        rows = 0
        for part in parts(split):
            files.append(Path(folder, f"{len(files)}.parquet"))
            flat = _with_lists_as_json(part) if is_csv else part
            flat.write_parquet(files[-1], compression="lz4")
            rows += len(part)
        whole = pl.scan_parquet(files, glob=False, hive_partitioning=False)
        if is_csv:
            whole.sink_csv(draft)
        else:
            whole.sink_parquet(draft)
    caution = None
    if window.incomplete_because:
        caution = (
            f"The window is incomplete, as {window.incomplete_because}, so these rows will still change."
        )
    return Exported(window.date, rows, caution)


def _with_lists_as_json(rows: pl.DataFrame) -> pl.DataFrame:
    lists = [name for name, dtype in rows.schema.items() if dtype == pl.List]
    return rows.with_columns(
        pl.struct(x=name).struct.json_encode().str.strip_prefix('{"x":').str.strip_suffix("}").alias(name)
        for name in lists
    )


def default_sampling(configuration: Configuration) -> str:
    """Return the sets that a model declares, or else the first that are evaluated."""
    declared = [
        model.candidates for model in configuration.models.values() if is_sampling(model.candidates or "")
    ]
    return next(filter(None, [*declared, *configuration.samplings]), "uniform:100")


def _format(out: Path) -> str:
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"{out} must end in {' or '.join(_FORMATS)}, which chooses its format.")
    return _FORMATS[out.suffix.lower()]


def _takes_in(pattern: str, file: Path, configuration: Configuration) -> bool:
    """Return whether a path, folder or glob of the configuration takes in the file."""
    place = Path(configuration.locate(pattern)).resolve()
    if "**" in pattern:
        return covers(str(place), str(file))
    return file.is_relative_to(place) or any(path.match(str(place)) for path in (file, *file.parents))


@contextmanager
def _replacing(out: Path, configuration: Configuration) -> Iterator[Path]:
    """Yield a file to write, which becomes `out` only once it is whole."""
    _format(out)
    target = out.resolve()
    for pattern in configuration.log.paths:
        if _takes_in(pattern, target, configuration):
            raise InputError(f"{out} would be read as part of the log, '{pattern}'. Write it somewhere else.")
    tables = (
        *configuration.models.values(),
        configuration.evaluation.catalogue,
        configuration.eligibility,
        configuration.impressions,
        configuration.items,
    )
    for path in (configuration.segments.attributes, *(table.path for table in tables if table)):
        if (
            path
            and target.exists()
            and _takes_in(re.sub(r"\{(date|trained)\}", "*", path), target, configuration)
        ):
            raise InputError(f"{out} is the input '{path}', and would be lost. Write it somewhere else.")
    if target.is_relative_to(configuration.warehouse_folder.resolve()):
        raise InputError(f"{out} is inside the warehouse. Write it somewhere else.")
    with replacing(target) as draft:
        yield draft
