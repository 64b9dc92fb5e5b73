"""Read new parts of the log into the store. Malformed rows are kept aside, up to a share."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from eval_core.common.sqlfiles import Connection
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import coding, parts, staging
from eval_core.events.parts import StoredPart, id_list
from eval_core.readers.parsing.opening import EmptyFileError, open_scan
from eval_core.readers.parsing.scans import MAX_MALFORMED_ROWS, Scan
from eval_core.readers.sources.files import File

# Coding has a cost that grows with the number of known ids, so small parts share it.
_ROWS_CODED_TOGETHER = 4_000_000


@dataclass(frozen=True)
class NewPart:
    id: int
    file: File
    unit: str
    content: str


@dataclass
class Reader:
    connection: Connection
    log: LogOptions
    zone: str
    scratch: Path
    _loaded: list[StoredPart] = field(default_factory=list)
    _staged_rows: int = 0
    _first_fault: str = ""

    def read(self, new: list[NewPart]) -> list[StoredPart]:
        """Load the parts, and return the records of those that are not empty."""
        if not new:
            return []
        coding.clear_staged(self.connection)
        for part in new:
            with (
                suppress(EmptyFileError),
                TemporaryDirectory(dir=self.scratch) as folder,
                open_scan(self.connection, part.file, self.log, Path(folder)) as scan,
            ):
                self._stage(part, scan)
            if self._staged_rows >= _ROWS_CODED_TOGETHER or part is new[-1]:
                coding.store_staged(self.connection)
                self._staged_rows = 0
        parts.record(self.connection, self._loaded)
        self._refuse_many_malformed()
        return self._loaded

    def _stage(self, part: NewPart, scan: Scan) -> None:
        layout = staging.layout_of(scan, self.log, self.zone)
        rows, malformed = staging.stage(scan, layout, part.id)
        self._staged_rows += rows
        if malformed:
            fault = f"{scan.name}, {scan.unit} {malformed[0].line}: {malformed[0].reason}"
            if len(malformed) >= MAX_MALFORMED_ROWS:
                raise InputError(
                    f"{fault}. At least {MAX_MALFORMED_ROWS:,} rows are malformed. Fix the file."
                )
            self._first_fault = self._first_fault or fault
            staging.keep_aside(scan, part.id, malformed)
        self._loaded.append(
            StoredPart(
                id=part.id,
                name=part.file.name,
                unit=part.unit,
                content=part.content,
                settings=self.log.reading_settings(),
                zone=layout.zone,
                columns=json.dumps(layout.roles),
                unused=json.dumps(layout.unused),
                time_format=layout.time_format,
            )
        )

    def _refuse_many_malformed(self) -> None:
        if not self._first_fault:
            return
        counts = parts.counts(self.connection, f"part in ({id_list(part.id for part in self._loaded)})")
        malformed, rows = counts["rows_malformed"], counts["rows_read"]
        if malformed > self.log.max_malformed * rows:
            raise InputError(
                f"{self._first_fault}. {malformed:,} of {rows:,} new rows are malformed, more than "
                f"max_malformed = {self.log.max_malformed:g}. Fix the file or the settings, or raise that share."
            )
