"""`nightrank score`: metrics of files that the user split and ranked, with no configuration."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from eval_core.cli.shared_options import Json
from eval_core.errors import InputError

if TYPE_CHECKING:
    from eval_core.api.results import Comparison


def score(
    truth: Annotated[
        str,
        typer.Argument(
            help="Relevance (user, item, and optionally a grade), TREC qrels or an SVMlight file; "
            "or rows with a label and a score."
        ),
    ],
    recs: Annotated[
        list[str] | None,
        typer.Argument(
            help="Each model's lists, TREC run, factors as .npz, scored rows, or predictions for SVMlight."
        ),
    ] = None,
    metric: Annotated[
        list[str] | None, typer.Option("--metric", "-m", help="Such as ndcg@10. Repeat it for more.")
    ] = None,
    history: Annotated[
        list[str] | None,
        typer.Option(
            "--history",
            "--seen",
            metavar="FILE",
            help="The training rows, whose items count as seen. Repeatable.",
        ),
    ] = None,
    keep_seen: Annotated[
        bool, typer.Option("--keep-seen", help="Leave seen items in relevance and lists.")
    ] = False,
    min_rating: Annotated[float | None, typer.Option(help="Lower ratings are not relevant.")] = None,
    catalogue: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The items. By default, those of TRUTH and the history."),
    ] = None,
    items: Annotated[
        str | None, typer.Option(metavar="FILE", help="A row per item, with attributes that metrics read.")
    ] = None,
    candidates: Annotated[
        Literal["full", "shown"], typer.Option(help="shown ranks only each request's rows of TRUTH.")
    ] = "full",
    average: Annotated[
        Literal["user", "request"], typer.Option(help="What counts once, where a user has several requests.")
    ] = "user",
    baselines: Annotated[bool, typer.Option("--baselines", help="Also score popular and random.")] = False,
    sampled: Annotated[
        list[str] | None, typer.Option(metavar="KIND:M", help="Also score among uniform:100 or popular:100.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FILE:]ROLE=NAME",
            help="The name or position of the user, request, item, rank, score, grade or time column; empty for none.",
        ),
    ] = None,
    read: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FILE:]KEY=VALUE",
            help="A setting such as sheet, separator, header, decimal, encoding, list_separator, missing_ids or where.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="For popular:M.")] = 0,
    as_json: Json = False,
) -> None:
    """Files in, metrics out, with no configuration. Several models are compared."""
    from eval_core.api.one_call import compare
    from eval_core.cli.input_settings import InputSettings
    from eval_core.cli.printing.scores import print_scores
    from eval_core.cli.score_files import truth_and_models
    from eval_core.metrics.names import DEFAULT_METRICS
    from eval_core.readers.factor_files import is_factor_file

    if len(catalogue or ()) > 1:
        raise InputError("--catalogue is given twice. Give one file, or a glob.")
    tables = [
        truth,
        *(path for path in recs or () if not is_factor_file(path)),
        *(history or ()),
        *(catalogue or ()),
        *([items] if items else ()),
    ]
    settings = InputSettings(tables, column or (), read or ())
    try:
        with truth_and_models(truth, recs or [], settings, has_baselines=baselines) as (relevance, models):
            comparison = compare(
                models,
                relevance,
                metric or DEFAULT_METRICS,
                seen=[settings.input(path) for path in history] if history else None,
                keep_seen=keep_seen,
                catalogue=settings.input(catalogue[0]) if catalogue else None,
                items=settings.input(items) if items else None,
                min_rating=min_rating,
                candidates=candidates,
                columns=settings.shared_columns,
                sampled=sampled or (),
                seed=seed,
                average=average,
                baselines=baselines,
            )
        print_scores(comparison, as_json=as_json)
    except InputError as error:
        raise InputError(settings.as_options(str(error))) from None
    if sampled:
        _say_who_was_not_sampled(comparison, as_json=as_json)


def _say_who_was_not_sampled(comparison: "Comparison", *, as_json: bool) -> None:
    from eval_core.cli.output import say
    from eval_core.ranking.candidates import is_sampling

    rows = comparison.summary["model", "candidates"].rows()
    sampled = {model for model, candidates in rows if is_sampling(candidates)}
    others = {
        model: candidates for model, candidates in rows if model not in sampled and candidates != "full"
    }
    if others:
        say(
            f"--sampled does not apply to {', '.join(others)}: only given candidates are ranked, and no catalogue "
            "is there to draw others from.",
            "yellow",
            stderr=as_json,
        )
