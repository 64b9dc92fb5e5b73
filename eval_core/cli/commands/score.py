from pathlib import PurePath
from typing import Annotated, Any, Literal

import typer

from eval_core.cli.options import Json
from eval_core.errors import InputError
from eval_core.hiding import redact


def score(
    truth: Annotated[
        str,
        typer.Argument(
            help="Relevance (user, item, and optionally a grade) or TREC qrels. Alone: rows with a label and a score."
        ),
    ],
    recs: Annotated[
        list[str] | None, typer.Argument(help="Each model's lists, TREC run, or factors as .npz.")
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
            help="A setting such as separator, header, decimal, encoding, list_separator or where.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="For popular:M.")] = 0,
    as_json: Json = False,
) -> None:
    """Files in, metrics out, with no configuration. Several models are compared."""
    from eval_core.api.evaluation import compare, evaluate
    from eval_core.cli.input_settings import InputSettings
    from eval_core.cli.printing.scores import print_scores
    from eval_core.metrics.names import DEFAULT_METRICS
    from eval_core.readers.factors import is_factor_file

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
    options: dict[str, Any] = {
        "metrics": metric or DEFAULT_METRICS,
        "seen": [settings.input(path) for path in history] if history else None,
        "keep_seen": keep_seen,
        "catalogue": settings.input(catalogue[0]) if catalogue else None,
        "items": settings.input(items) if items else None,
        "candidates": candidates,
        "average": average,
        "sampled": sampled or (),
        "min_rating": min_rating,
        "columns": settings.shared_columns,
        "seed": seed,
    }
    models = {
        name: path if is_factor_file(path) else settings.input(path)
        for name, path in _named(recs or [], baselines).items()
    }
    try:
        if models or baselines:
            print_scores(
                compare(models, settings.input(truth), baselines=baselines, **options), as_json=as_json
            )
        else:
            [name] = _named([truth], baselines)
            print_scores(evaluate(settings.input(truth), None, **options), name, as_json=as_json)
    except InputError as error:
        raise InputError(settings.as_options(str(error))) from None


def _named(paths: list[str], baselines: bool) -> dict[str, str]:
    """Name each model after its file, with as much of the path as tells the models apart."""
    if len(set(paths)) < len(paths):
        raise InputError("One file is named twice among the models. Name each once.")
    taken = {"popular", "random"} if baselines else set()
    files = [PurePath(path.partition("?")[0].removesuffix(".gz").removesuffix(".zst")) for path in paths]
    for names in ([file.stem for file in files], [file.name for file in files]):
        if len(set(names) - taken) == len(paths) and not any("*" in name for name in names):
            return dict(zip(names, paths, strict=True))
    return {f"./{path}" if path in taken else redact(path): path for path in paths}
