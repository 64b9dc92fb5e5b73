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
            metavar="TRUTH",
            help="The relevant items, as a table, TREC qrels or an SVMlight file. A table with a label and a score "
            "in each row needs no further file.",
        ),
    ],
    recs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODELS",
            help="A file for each model: lists, a TREC run, factors as .npz, scored rows, or SVMlight predictions.",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "-m",
            metavar="METRIC",
            help="Such as ndcg@10, recall@20, map@10 or mrr@10. Repeatable.",
        ),
    ] = None,
    history: Annotated[
        list[str] | None,
        typer.Option(
            "--history",
            "--seen",
            metavar="FILE",
            help="The training rows. Items that a user has there leave their truth and their lists. Repeatable.",
        ),
    ] = None,
    keep_seen: Annotated[
        bool, typer.Option("--keep-seen", help="Keep the items of --history in the truth and the lists.")
    ] = False,
    min_rating: Annotated[
        float | None, typer.Option(metavar="GRADE", help="Rows of TRUTH with a lower grade are not relevant.")
    ] = None,
    catalogue: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="The items that may be recommended. By default, those of TRUTH and --history.",
        ),
    ] = None,
    items: Annotated[
        str | None, typer.Option(metavar="FILE", help="A row per item, with attributes that metrics read.")
    ] = None,
    candidates: Annotated[
        Literal["full", "shown"],
        typer.Option(help="Rank the full catalogue, or only the items that TRUTH shows for each request."),
    ] = "full",
    average: Annotated[
        Literal["user", "request"],
        typer.Option(
            help="Where a user has several requests, give each user or each request the same weight."
        ),
    ] = "user",
    baselines: Annotated[bool, typer.Option("--baselines", help="Also score popular and random.")] = False,
    sampled: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND:M",
            help="Also rank each relevant item among M sampled ones, as in uniform:100 or popular:100.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FILE:]ROLE=NAME",
            help="Say which column has a role: user, request, item, rank, score, grade or time. Give its name, "
            "its position, or nothing if there is none. With FILE:, it holds for that file alone.",
        ),
    ] = None,
    read: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FILE:]KEY=VALUE",
            help="Say how to read the files, or one FILE. The keys include sheet, separator, header, decimal, "
            "encoding, list_separator, missing_ids and where.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of the draws for --sampled popular:M.")] = 0,
    as_json: Json = False,
) -> None:
    """Score files that you split and ranked yourself.

    It needs no configuration. TRUTH has a row for each user and relevant item, and optionally a grade. Each further
    file is one model, named after the file: rows of user, item, and rank or score. Usual column names are found
    without help. Several models are also compared in pairs.

    \b
    Examples:
      nightrank score test.csv als.parquet
      nightrank score test.csv als.parquet knn.csv --history train.csv --baselines -m ndcg@20
      nightrank score test.csv als.csv --column user=customer --read als.csv:separator=';'
    """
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
            f"--sampled does not apply to {', '.join(others)}: only given candidates are ranked there, so "
            "there is no catalogue to sample from.",
            "yellow",
            stderr=as_json,
        )
