"""The command `nightrank explain`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Date


def explain(
    user: Annotated[str, typer.Argument(metavar="USER", help="The user's id.")],
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A model or a baseline. Repeat it for several. By default, every model.",
            show_default=False,
        ),
    ] = None,
    request: Annotated[
        str | None, typer.Option(metavar="ID", help="One of the user's requests. By default, the first.")
    ] = None,
    date: Date = None,
    metric: Annotated[
        str | None,
        typer.Option(
            "--metric",
            "-m",
            metavar="METRIC",
            help="Such as ndcg@20. By default, the first NDCG of the configuration.",
        ),
    ] = None,
    config: Config = CONFIG,
) -> None:
    """Show one user's lists, and the arithmetic of their NDCG.

    For each model it prints the list with the grade of each item. The ideal list and the user's recent history
    follow. It needs no earlier run, and writes nothing.

    \b
    Example:
      nightrank explain 12347 --model als --model knn
    """
    from eval_core.cli.printing.explanations import print_explanation
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import progress
    from eval_core.pipeline.inspecting.explaining import explain_user

    with progress.shown():
        explanation = explain_user(read_configuration(config), user, model or (), date, metric, request)
    print_explanation(explanation, user)
