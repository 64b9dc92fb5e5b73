from typing import Annotated

import typer

from eval_core.cli.options import CONFIG, Config, Json
from eval_core.errors import InputError


def sql(
    query: Annotated[str, typer.Argument(help="A DuckDB query, or - to read it from standard input.")],
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    config: Config = CONFIG,
) -> None:
    """Query the results. `show tables` lists them."""
    import sys

    from eval_core.cli.printing import relations
    from eval_core.configuration import read_configuration
    from eval_core.warehouse import querying

    if as_json and as_csv:
        raise InputError("Choose one of --json and --csv.")
    show = (
        relations.print_as_json if as_json else relations.print_as_csv if as_csv else relations.print_as_table
    )
    warehouse = read_configuration(config).warehouse_folder
    with querying.query(warehouse, sys.stdin.read() if query == "-" else query) as result:
        show(result)
