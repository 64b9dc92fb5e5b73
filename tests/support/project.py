"""A project on disk, and the command line run inside the test's own process."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from eval_core.cli.main import app
from eval_core.configuration import read_configuration
from eval_core.pipeline.night.nightly import run_nightly
from eval_core.warehouse.querying import query


def nightrank(*arguments):
    """The result has `exit_code`, `stdout` and `stderr`. A traceback fails the test."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@dataclass
class Folder:
    """A folder with a nightrank.toml."""

    path: Path

    @property
    def config(self):
        return self.path / "nightrank.toml"

    @property
    def warehouse(self):
        return self.path / "warehouse"

    def configure(self, text):
        self.config.write_text(text, encoding="utf-8")
        return self

    def write(self, name, rows):
        """A frame as Parquet or CSV, or lines of text."""
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(rows, pl.DataFrame):
            rows.write_parquet(file) if name.endswith(".parquet") else rows.write_csv(file)
        else:
            file.write_text("\n".join(rows) + "\n", encoding="utf-8")
        return file

    def run(self, *dates):
        """The nightly pipeline without Prefect. Dates may be text."""
        parsed = [dt.date.fromisoformat(str(date)) for date in dates]
        return run_nightly(read_configuration(self.config), parsed or [None])

    def sql(self, text):
        with query(self.warehouse, text) as result:
            return pl.DataFrame(result)

    def command(self, *arguments):
        return nightrank(*arguments, "-c", self.config)
