"""One call of `Split.stages`: a model and its sources are scored together."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from eval_core.api.comparing import compare_on
from eval_core.api.options import Options
from eval_core.api.origins import KeptOrigin
from eval_core.engine.scoring import Funnel
from eval_core.engine.scoring.collectors.stages import POOL
from eval_core.errors import InputError
from eval_core.metrics import RankingMetric
from eval_core.metrics.names import MAX_K, SOURCE_DEPTH
from eval_core.metrics.segments import OTHER
from eval_core.results.stages import Stages


def stages_on(
    origin: KeptOrigin,
    model: Any,
    sources: Mapping[str, Any] | Iterable[str] | None,
    depth: int | None,
    options: Options,
) -> Stages:
    name = model if isinstance(model, str) else "model"
    declared = (
        origin.known_model(name).declared.settings if name is model and name in origin.model_names else None
    )
    if depth is None:
        depth = declared.source_depth if declared else SOURCE_DEPTH
    if not 1 <= depth <= MAX_K:
        raise InputError(f"depth is {depth}. Make it from 1 to {MAX_K:,}.")
    by_name = _named(declared.sources if declared and sources is None else sources)
    for source, given in by_name.items():
        if given is model or source in (name, POOL, OTHER) or (isinstance(given, str) and given == name):
            raise InputError(
                f"The source '{source}' is the model itself, or has a reserved name. The sources must be the other "
                f"models whose items are ranked, and none may be called '{name}', '{POOL}' or '{OTHER}'."
            )

    plan = options.plan()
    main = plan.metrics[0]
    if not isinstance(main, RankingMetric) or not main.higher_is_better:
        raise InputError(
            f"Stages cannot use {main}. They need a ranking metric for which higher is better, such as ndcg@10."
        )
    plan = replace(plan, metrics=(main,), funnels=(Funnel(name, tuple(by_name), depth),))
    view = compare_on(origin, {name: model, **by_name}, options, plan).view
    if name not in view.stages:
        raise InputError(
            f"The stages cannot be measured: no request has a value of {main}, or one of the models orders only "
            "given candidates. Give rankings of the whole catalogue."
        )
    return view.stages[name]


def _named(sources: Mapping[str, Any] | Iterable[str] | None) -> dict[str, Any]:
    if isinstance(sources, str):
        sources = [sources]
    names = list(() if sources is None else sources)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(
            'The sources need names. Give a dictionary, such as {"als": als, "covisits": covisits}.'
        )
    return dict(sources) if isinstance(sources, Mapping) else {name: name for name in names}
