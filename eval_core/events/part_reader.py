"""Read new parts of the log into the store. Malformed rows are kept aside, up to a share."""

import json
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from eval_core.common.parallel import in_parallel
from eval_core.common.plurals import counted
from eval_core.common.sqlfiles import Connection
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import coding, parts, staged_files
from eval_core.events.coding import StagedPart
from eval_core.events.hashed_ids import find_hashed_markers
from eval_core.events.parts import StoredPart, id_list
from eval_core.readers.parsing.opening import EmptyFileError, open_scan
from eval_core.readers.parsing.scans import MAX_MALFORMED_ROWS, Malformed
from eval_core.readers.sources.file import File, unused_path

# Coding has a cost that grows with the number of known ids, so parts share it. They wait on disk.
_ROWS_CODED_TOGETHER = 50_000_000


@dataclass(frozen=True)
class NewPart:
    """A content of the log that is not loaded yet, and a file that has it."""

    id: int
    file: File
    overwrite_unit: str
    content: str


@dataclass(frozen=True)
class _Staged:
    """What staging a part gave."""

    record: StoredPart
    part: StagedPart
    rows: int
    malformed: list[Malformed]
    first_fault: str | None


@dataclass(frozen=True)
class PartReader:
    """Stages new parts in threads, and stores them."""

    connection: Connection
    log: LogOptions
    zone: str
    scratch: Path

    def read(self, new: list[NewPart]) -> list[StoredPart]:
        """Load the parts, and return the records of those that are not empty."""
        loaded = []
        first_fault = None
        waiting = []
        waiting_rows = 0
        # DuckDB reads a small file on one core, so parts are staged on all. Closing waits for the threads.
        with closing(in_parallel(self._stage, new, most=len(new))) as results:
            for staged in filter(None, results):
                loaded.append(staged.record)
                waiting.append(staged.part)
                waiting_rows += staged.rows
                if staged.malformed:
                    first_fault = first_fault or staged.first_fault
                    staged_files.keep_aside(self.connection, staged.record.id, staged.malformed)
                if waiting_rows >= _ROWS_CODED_TOGETHER:
                    coding.store_staged(self.connection, waiting, self.log.missing_ids)
                    waiting = []
                    waiting_rows = 0
        if waiting:
            coding.store_staged(self.connection, waiting, self.log.missing_ids)
        parts.record(self.connection, loaded)
        if first_fault:
            self._refuse_many_malformed(loaded, first_fault)
        return loaded

    def _stage(self, part: NewPart) -> _Staged | None:
        """Stage a part, unless it is empty. This runs in any thread, and does not touch the store."""
        with (
            suppress(EmptyFileError),
            closing(self.connection.cursor().execute("set enable_progress_bar = false")) as cursor,
            TemporaryDirectory(dir=self.scratch) as folder,
            open_scan(cursor, part.file, self.log, Path(folder)) as scan,
        ):
            layout = staged_files.layout_of(scan, self.log, self.zone)
            file = unused_path(self.scratch)
            rows, malformed = staged_files.stage(scan, layout, part.id, file)
            fault = (
                f"{scan.name}, {scan.row_word} {malformed[0].line}: {malformed[0].reason}"
                if malformed
                else None
            )
            if len(malformed) >= MAX_MALFORMED_ROWS:
                raise InputError(
                    f"{fault}. At least {MAX_MALFORMED_ROWS:,} rows are malformed. Fix the file."
                )
            record = StoredPart(
                id=part.id,
                name=part.file.name,
                overwrite_unit=part.overwrite_unit,
                content=part.content,
                settings=self.log.reading_settings(),
                zone=layout.zone,
                columns=json.dumps(layout.roles),
                unused=json.dumps(layout.unused),
                time_format=layout.time_format,
            )
            hashed_markers = find_hashed_markers(scan, layout, file, self.log.missing_ids)
            return _Staged(record, StagedPart(part.id, file, hashed_markers), rows, malformed, fault)
        return None

    def _refuse_many_malformed(self, loaded: list[StoredPart], first_fault: str) -> None:
        counts = parts.counts(self.connection, f"part in ({id_list(part.id for part in loaded)})")
        malformed = counts["rows_malformed"]
        rows = counts["rows_read"]
        if malformed > self.log.max_malformed * rows:
            raise InputError(
                f"{first_fault}. {malformed:,} of {counted(rows, 'new row')} cannot be read, a larger share than "
                f"max_malformed = {self.log.max_malformed:g}. Fix the file or the settings, or raise "
                "`max_malformed` under [log]."
            )
