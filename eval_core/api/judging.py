"""One call of `compare`: its settings and models are checked, read and scored."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from eval_core.api.origins import Origin
from eval_core.api.recipes import trained
from eval_core.api.results import Comparison
from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.engine.catalogue import extended
from eval_core.engine.models import (
    Model,
    answers_requests,
    baseline_model,
    function_model,
    lists_model,
    scorer_model,
)
from eval_core.engine.scoring import Plan, Scoring, Tables, score_split
from eval_core.engine.split import CodedSplit
from eval_core.engine.top_k import TopK
from eval_core.errors import InputError, suggestion
from eval_core.metrics import CatalogueMetric, RankingMetric
from eval_core.metrics.names import DEFAULT_METRICS, parse_metrics
from eval_core.metrics.segments import activity, without_small_segments
from eval_core.ranking.baselines import RESERVED
from eval_core.ranking.candidates import SHOWN, parse_samplings
from eval_core.ranking.factors import Factors
from eval_core.readers.factors import is_factor_file, read_factors
from eval_core.readers.sources.remote import redact
from eval_core.readers.tables.table import Table

# Lists are held in memory up to this many rows in all, and in temporary files beyond.
ROWS_IN_MEMORY = 40_000_000
_FALLBACK = "the fallback"


class Judging:
    def __init__(self, origin: Origin, options: dict[str, Any]) -> None:
        self._origin, self._options = origin, origin.defaults | options
        self._stack, self._rows_read = ExitStack(), 0
        options = self._options
        if options["average"] not in ("user", "request"):
            raise InputError(f"average cannot be {options['average']!r}. Choose 'user' or 'request'.")
        metrics, samplings = (
            parse_metrics(options.get("metrics", DEFAULT_METRICS)),
            parse_samplings(options["sampled"]),
        )
        self.plan = Plan(
            metrics,
            samplings,
            options["seed"],
            options["average"],
            item_attributes=options.get("item_segments", ()),
        )

    def compare(self, given: Mapping[str, Any], cut: Callable[..., CodedSplit], plan: Plan) -> Comparison:
        origin, fallback = self._origin, self._options.get("fallback")
        baselines = self._baselines(given)
        if not given and not baselines:
            raise InputError("There is no model to score. Pass at least one.")
        if isinstance(fallback, str) and fallback in given:
            fallback = given[fallback]
        sources = {**given, **({} if fallback is None else {_FALLBACK: fallback})}
        places = {name: redact(str(own)) if is_factor_file(own) else name for name, own in sources.items()}
        sources = {
            name: read_factors(str(own)) if is_factor_file(own) else trained(own, name, origin.history)
            for name, own in sources.items()
        }
        known = [own for own in sources.values() if isinstance(own, str) and own in origin.models]
        needed = {
            *baselines,
            *(own for own in sources.values() if self._is_baseline(own)),
            *(origin.models[own].fallback for own in known),
        }
        needed &= {*origin.possible_baselines}
        split = cut(
            needed,
            contexts=any(map(answers_requests, sources.values())) or any(map(origin.needs_contexts, known)),
        )
        if split.catalogue.has_history is None and (
            needed - {"random"} or any(own.kind == "popular" for own in plan.samplings)
        ):
            raise InputError(
                "Popularity comes from the history, and none was given. "
                "Pass the training interactions: `seen=` in Python, or --history on the command line."
            )
        if not origin.has_catalogue:
            split = _with_default_catalogue(split, sources, plan, has_baselines=bool(needed))
        with self._stack:
            models = {name: self._read(own, places[name], split) for name, own in sources.items()}
            if standby := models.pop(_FALLBACK, None):
                models = {
                    name: own if sources[name] is sources[_FALLBACK] else replace(own, fallback=standby)
                    for name, own in models.items()
                }
            origin.inputs.refuse_unused_names()
            return self._score(
                split, models | {name: baseline_model(name) for name in baselines}, plan.for_split(split)
            )

    def _score(self, split: CodedSplit, models: dict[str, Model], plan: Plan) -> Comparison:
        labels = None
        if plan.segmented and split.catalogue.has_history is not None:
            labels = self._origin.labels(split)
            labels = split.users.select(activity(pl.col("history_items"))) if labels is None else labels
            labels = without_small_segments(labels, split.users["is_scored"])
        while True:
            scoring = Scoring(split, models, plan, labels)
            totals, rows = score_split(scoring)
            for error in totals.refusals.values():
                raise error
            # Lists that hold only given candidates keep their value, under a name that says so.
            given = {
                name: "judged" if own.is_judged_only else "sampled"
                for name, own in totals.patterns.items()
                if own.is_judged_only or own.candidate_sets()
            }
            if not given:
                return Comparison(
                    scoring,
                    Tables(scoring, totals),
                    rows["values"],
                    self._origin.has_catalogue,
                    dict(self._origin.inputs.readings),
                )
            models = models | {
                name: replace(models[name], candidates=label, fallback=None) for name, label in given.items()
            }

    def _baselines(self, models: Mapping[str, Any]) -> list[str]:
        asked, possible = self._options.get("baselines") or (), self._origin.possible_baselines
        names = (
            self._origin.baselines if asked is True else [asked] if isinstance(asked, str) else list(asked)
        )
        for name in names:
            if name not in possible:
                raise InputError(f"This split has no baseline '{name}'. {suggestion(name, possible)}")
            if name in models and name in RESERVED:
                raise InputError(f"'{name}' is the name of a baseline. Give that model another name.")
        return [name for name in names if name not in models]

    def _is_baseline(self, source: Any) -> bool:
        return (
            isinstance(source, str)
            and source in self._origin.possible_baselines
            and source not in self._origin.models
        )

    def _read(self, source: Any, name: str, split: CodedSplit) -> Model:
        if self._is_baseline(source):
            return baseline_model(source)
        if isinstance(source, str) and source in self._origin.models:
            return self._origin.read(source, split, self._new_folder())
        if name == _FALLBACK and isinstance(source, str) and not {".", "/"} & set(source):
            known = [*self._origin.possible_baselines, *self._origin.models]
            raise InputError(f"The fallback cannot be '{source}'. {suggestion(source, known)}")
        if answers_requests(source):
            return function_model(
                source, f"The function {getattr(source, '__name__', name)}", split, self._folder_for
            )
        if isinstance(source, Factors) or callable(source):
            return scorer_model(lambda: source, name, split)
        if isinstance(source, TopK):
            return lists_model(source.table(name), split, self._folder_for)
        if isinstance(source, Table):  # the truth's own rows, which need no matching with what was shown
            return replace(lists_model(source, split, self._folder_for), candidates=SHOWN)
        with self._origin.inputs.open(source, "lists", name) as table:
            return lists_model(table, split, self._folder_for)

    def _folder_for(self, rows: int) -> Path | None:
        self._rows_read += rows
        return self._new_folder() if self._rows_read > ROWS_IN_MEMORY else None

    def _new_folder(self) -> Path:
        return Path(self._stack.enter_context(TemporaryDirectory(prefix="nightrank-")))


def _with_default_catalogue(
    split: CodedSplit, models: Mapping[str, Any], plan: Plan, *, has_baselines: bool
) -> CodedSplit:
    """Take in the items of factors, unless one model's items would then change another's result."""
    if any(callable(own) and not answers_requests(own) for own in models.values()):
        raise InputError("A scoring function needs to know what to rank. Pass the item ids as the catalogue.")
    catalogue, inside = split.catalogue, Vocabulary(split.catalogue.items.ids[: split.catalogue.size])
    further = {
        name: own.item_ids.filter(inside.encode(own.item_ids) == UNKNOWN)
        for name, own in models.items()
        if isinstance(own, Factors)
    }
    if not any(map(len, further.values())):
        return split
    extra = extended(
        replace(catalogue, items=inside),
        pl.concat([own.cast(pl.String) for own in further.values()]).unique(maintain_order=True),
        inside=True,
    )
    is_shared = all(
        len(further.get(name, ())) == extra.size - catalogue.size
        for name, own in models.items()
        if not isinstance(own, str) or name != _FALLBACK
    )
    counts_catalogue = any(
        isinstance(own, CatalogueMetric) or (isinstance(own, RankingMetric) and own.places_unranked)
        for own in plan.metrics
    )
    if catalogue.size < len(catalogue.items) or (
        not is_shared and (plan.samplings or has_baselines or counts_catalogue)
    ):
        name = next(name for name, own in further.items() if len(own))
        raise InputError(
            f"{name} has {len(further[name]):,} items that are in neither the truth nor the history, such as "
            f"'{further[name][0]}', and these results depend on whether they count. Pass the item ids as the "
            "catalogue: `catalogue=` in Python, or --catalogue on the command line."
        )
    for own in further.values():
        catalogue = extended(catalogue, own, inside=True)
    return replace(split, catalogue=catalogue, counts=split.counts | {"catalogue_items": catalogue.size})
