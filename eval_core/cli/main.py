"""The entry point: the commands, and how a refusal becomes a message and an exit status."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from eval_core.cli.commands import (
    check,
    demo,
    diff,
    experiments,
    explain,
    export,
    forget,
    gate,
    init,
    prune,
    report,
    run,
    score,
    serve,
    sql,
    stages,
)
from eval_core.cli.shared_options import StrictCommand
from eval_core.common.garbage import collect_rarely
from eval_core.common.streams import make_streams_forgiving
from eval_core.errors import InputError

BAD_INPUT = 2

app = typer.Typer(
    help=(
        "Offline evaluation for recommenders: how good each model's ranking is, and whether a new one may ship.\n\n"
        "Try `nightrank demo`. On your own log, use `init`, `check`, `run` and `gate`, in that order. "
        "`nightrank COMMAND --help` explains each."
    ),
    epilog="Exit status: 0 done or passed, 2 bad input, 3 gate failed, 4 gate inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that bad input gives a message and exit status 2."""

    @wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        try:
            command(*arguments, **options)
            sys.stdout.flush()  # so that a full disk is reported as any other
        except (Exception, SystemExit) as error:
            from eval_core.cli.output import print_error

            message = _explanation(error)
            if not message:
                raise
            print_error(message)
            raise typer.Exit(BAD_INPUT) from None

    return guarded


def _explanation(error: Exception | SystemExit) -> str | None:
    """Return the message to print, or None for a bug and for what Typer handles itself."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, SystemExit):
        is_signal = isinstance(error.code, int) and error.code > 128
        if is_signal:
            return None
        return f"A plugin or a model called sys.exit({error.code!r}). Remove that call."
    if isinstance(error, typer.Exit):
        return None
    from eval_core.common.machine import describe_machine_fault

    return describe_machine_fault(error)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nightrank {version('nightrank')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


_COMMANDS: list[Callable[..., None]] = [
    demo.demo,
    init.init,
    check.check,
    run.run,
    gate.gate,
    score.score,
    sql.sql,
    diff.diff,
    stages.stages,
    explain.explain,
    experiments.experiments,
    export.export,
    report.report,
    serve.serve,
    prune.prune,
    forget.forget,
]
for _command in _COMMANDS:
    app.command(cls=StrictCommand)(_reporting_errors(_command))


def main() -> None:
    collect_rarely()
    make_streams_forgiving()
    app(prog_name="nightrank")
