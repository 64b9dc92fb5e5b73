"""The command `nightrank gate`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Date, Json, Markdown, verbose_option
from eval_core.errors import InputError


def _option(name: str, metavar: str, description: str) -> object:
    return typer.Option(name, metavar=metavar, help=description, show_default=False)


def gate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="The candidate: a model's name, or any name with --path.")
    ],
    baseline: Annotated[
        str,
        _option("--baseline", "MODEL", "The model that it would replace, or a baseline such as popular."),
    ],
    date: Date = None,
    windows: Annotated[
        int | None,
        _option("--windows", "N", "Pool N consecutive windows, the last of which starts on the date."),
    ] = None,
    margin: Annotated[
        float | None,
        _option(
            "--margin",
            "SHARE",
            "The share of the baseline's value that the candidate may lose. By default 0.02.",
        ),
    ] = None,
    max_gain: Annotated[
        float | None,
        _option("--max-gain", "SHARE", "A gain above this share counts as a leak. By default 0.5."),
    ] = None,
    path: Annotated[
        str | None, _option("--path", "FILE", "A file of lists or factors to judge as the candidate.")
    ] = None,
    trained_until: Annotated[
        str | None,
        _option(
            "--trained-until", "YYYY-MM-DD", "Where the training data of --path ends. A time may follow."
        ),
    ] = None,
    fresh: Annotated[
        str | None,
        _option(
            "--fresh", "FILE", "The newer file that will really be served. It must resemble the candidate."
        ),
    ] = None,
    write_fresh: Annotated[
        str | None,
        _option(
            "--write-fresh",
            "FILE",
            "If the candidate may ship, train its recipe on the whole log and write that model here.",
        ),
    ] = None,
    override: Annotated[
        str | None,
        _option("--override", "REASON", "Ship despite a failed or inconclusive verdict, and record why."),
    ] = None,
    mlflow_run: Annotated[
        str | None, _option("--mlflow-run", "ID", "The MLflow run to record the verdict on.")
    ] = None,
    verbose: Annotated[bool, verbose_option("each window, and the checks that changed nothing")] = False,
    as_json: Json = False,
    markdown: Markdown = None,
    config: Config = CONFIG,
) -> None:
    """Decide whether a new model may replace the served one.

    Both are scored on the same users. The candidate passes if the data rules out a loss of more than the margin, so
    it need not be better. It fails if, without its fallback, it serves fewer users than `min_served` allows. Options
    take the place of the settings under [gate].

    Exit status: 0 it may ship, 2 the comparison is invalid, 3 it failed, 4 the data cannot tell.

    \b
    Examples:
      nightrank gate als --baseline knn
      nightrank gate als --baseline popular --windows 4 --margin 0.05
      nightrank gate als --baseline als --path new.npz --trained-until 2026-03-01 --date 2026-03-01
    """
    from eval_core.cli.markdown_file import error_line, markdown_file, write_markdown
    from eval_core.cli.output import print_error, say
    from eval_core.cli.printing.verdicts import print_verdict, verdict_blocks
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import progress
    from eval_core.pipeline.gating import GateOptions, Verdict, issue_verdict, publish_verdict

    options = GateOptions(
        model,
        baseline,
        date=date,
        path=path,
        trained_until=trained_until,
        fresh=fresh,
        write_fresh=write_fresh,
        override=override,
        windows=windows,
        margin=margin,
        max_gain=max_gain,
        mlflow_run=mlflow_run,
    )
    with markdown_file(markdown):
        try:
            configuration = read_configuration(config)
        except InputError as error:
            verdict = Verdict.invalid(model, baseline, str(error))
            print_verdict(verdict, as_json=as_json, verbose=verbose)
        else:
            with progress.shown():
                verdict = issue_verdict(configuration, options)
            print_verdict(verdict, as_json=as_json, verbose=verbose)
            printed = len(verdict.notes)
            publish_verdict(configuration, verdict)
            for note in verdict.notes[printed:]:
                say(note, stderr=True)
    for fault in verdict.output_faults:
        print_error(fault)
    write_markdown(
        markdown, [*verdict_blocks(verdict, verbose=verbose), *map(error_line, verdict.output_faults)]
    )
    raise typer.Exit(verdict.exit_status)
