from typing import Annotated

import typer

from eval_core.cli.options import CONFIG, Config, Date


def explain(
    user: Annotated[str, typer.Argument(help="The user's id.")],
    model: Annotated[
        str, typer.Option(help="A model of the configuration, or a baseline.", show_default=False)
    ],
    date: Date = None,
    metric: Annotated[
        str | None, typer.Option("--metric", "-m", help="An NDCG. By default, the configuration's first.")
    ] = None,
    config: Config = CONFIG,
) -> None:
    """Show one user's list with position, grade, discount and ideal."""
    from eval_core.cli.printing.explanations import print_explanation
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import progress
    from eval_core.pipeline.inspecting.explaining import explain_user

    with progress.shown():
        explanation = explain_user(read_configuration(config), user, model, date, metric)
    print_explanation(explanation, user, model)
