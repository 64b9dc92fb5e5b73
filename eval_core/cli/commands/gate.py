from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Date, Json, Markdown
from eval_core.errors import InputError


def _text_option(name: str, metavar: str, description: str) -> object:
    return typer.Option(name, metavar=metavar, help=description, show_default=False)


def gate(
    model: Annotated[str, typer.Argument(help="The candidate: a model's name, or any name with --path.")],
    baseline: Annotated[
        str,
        _text_option(
            "--baseline", "MODEL", "The model that it would replace, or a baseline such as popular."
        ),
    ],
    date: Date = None,
    windows: Annotated[
        int | None, _text_option("--windows", "N", "Pool the N windows that end with the date's.")
    ] = None,
    margin: Annotated[
        float | None, _text_option("--margin", "SHARE", "The loss that is allowed, such as 0.02.")
    ] = None,
    max_gain: Annotated[
        float | None,
        _text_option("--max-gain", "SHARE", "A larger gain is taken for a leak. By default 0.5."),
    ] = None,
    path: Annotated[str | None, _text_option("--path", "FILE", "The candidate's lists or factors.")] = None,
    trained_until: Annotated[
        str | None,
        _text_option(
            "--trained-until", "YYYY-MM-DD", "Where the training data of --path ends. A time may follow."
        ),
    ] = None,
    fresh: Annotated[
        str | None,
        _text_option("--fresh", "FILE", "The artifact that will ship, to check against the candidate."),
    ] = None,
    write_fresh: Annotated[
        str | None,
        _text_option(
            "--write-fresh",
            "FILE",
            "If it may ship, train the recipe on the whole log, check that and write it.",
        ),
    ] = None,
    override: Annotated[
        str | None,
        _text_option(
            "--override", "REASON", "Ship despite a failed or inconclusive verdict, and record why."
        ),
    ] = None,
    mlflow_run: Annotated[
        str | None, _text_option("--mlflow-run", "ID", "The MLflow run to record the verdict on.")
    ] = None,
    as_json: Json = False,
    markdown: Markdown = None,
    config: Config = CONFIG,
) -> None:
    """Decide whether a retrained model may ship.

    Exit status: 0 it may, 2 invalid, 3 failed, 4 inconclusive.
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
            print_verdict(verdict, as_json=as_json)
        else:
            with progress.shown():
                verdict = issue_verdict(configuration, options)
            print_verdict(verdict, as_json=as_json)
            printed = len(verdict.notes)
            publish_verdict(configuration, verdict)
            for note in verdict.notes[printed:]:
                say(note, stderr=True)
    for fault in verdict.output_faults:
        print_error(fault)
    write_markdown(markdown, [*verdict_blocks(verdict), *map(error_line, verdict.output_faults)])
    raise typer.Exit(verdict.exit_status)
