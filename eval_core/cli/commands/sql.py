"""The command `nightrank sql`."""

from pathlib import Path
from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Json
from eval_core.errors import InputError


def sql(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="A DuckDB query, or - to read it from standard input.")
    ],
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write all rows, with exact values, to a .parquet or .csv file.",
            show_default=False,
        ),
    ] = None,
    join: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="Add a file of yours as a table that is named after the file. Repeatable.",
            show_default=False,
        ),
    ] = None,
    config: Config = CONFIG,
) -> None:
    """Query the results with DuckDB's SQL.

    `show tables` lists the tables, and `describe metrics` the columns of one. Start with `headline`, which has each
    model's main metric. A table is printed up to its first 1,000 rows.

    \b
    Examples:
      nightrank sql "from headline"
      nightrank sql "from metrics where model = 'als'" --out als.parquet
    """
    import sys

    from eval_core.cli.output import say
    from eval_core.cli.printing import relations
    from eval_core.common.files import replacing
    from eval_core.configuration import read_configuration
    from eval_core.warehouse import querying
    from eval_core.warehouse.catching_up import catch_up

    if as_json + as_csv + bool(out) > 1:
        raise InputError("Choose one of --json, --csv and --out.")
    warehouse = read_configuration(config).warehouse_folder
    text = sys.stdin.read() if query == "-" else query
    for note in catch_up(warehouse):
        say(note, "yellow", stderr=True)
    if not out:
        with querying.query(warehouse, text, join or ()) as result:
            if as_json:
                relations.print_as_json(result)
            elif as_csv:
                relations.print_as_csv(result)
            else:
                relations.print_as_table(result)
        return
    suffix = out.suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise InputError(f"--out {out} must end in .parquet or .csv.")
    if out.resolve().is_relative_to(warehouse.resolve()):
        raise InputError(f"--out {out} is inside the warehouse. Write it somewhere else.")
    with replacing(out.absolute()) as draft, querying.query(warehouse, text, join or (), draft) as result:
        write = result.write_csv if suffix == ".csv" else result.write_parquet
        write(str(draft), use_tmp_file=False)
