"""How much the sampled users' lists overlap, between models and between dates: `list_overlaps`."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, grouped
from eval_core.common.ids import UNKNOWN, Vocabulary, id_runs
from eval_core.metrics.overlap import PlacedLists, overlap

_OVERLAPS = pl.Schema(
    {"model": pl.String, "versus": pl.String, "shared": pl.Float64, "rbo": pl.Float64, "lists": pl.Int64}
)
NO_OVERLAPS = pl.DataFrame(schema=_OVERLAPS)


class SampledLists:
    """Each model's lists, from rows of keys, `model`, `item_id` and `position`."""

    def __init__(self, tops: pl.DataFrame) -> None:
        self._keys = Vocabulary.of(id_runs(_keys_of(tops))[0])
        self._items = Vocabulary.of(tops["item_id"].drop_nulls())
        self._by_model = self._coded(tops)

    def between_models(self) -> pl.DataFrame:
        """Return the mean overlap of each pair of models."""
        lists = self._by_model
        return _rows(
            {(model, versus): (lists[model], lists[versus]) for model, versus in combinations(lists, 2)}
        )

    def since(self, earlier_tops: pl.DataFrame) -> pl.DataFrame:
        """Return the mean overlap of each model's lists with its earlier ones."""
        now = self._by_model
        before = self._coded(earlier_tops)
        return _rows({(model, model): (now[model], before[model]) for model in now if model in before})

    def _coded(self, tops: pl.DataFrame) -> dict[str, PlacedLists]:
        models = Vocabulary(id_runs(tops["model"])[0].unique(maintain_order=True))
        groups_per_model = len(self._keys) + 1  # The first is for unknown keys.
        key = _codes(_keys_of(tops), self._keys)
        group = _codes(tops["model"], models) * groups_per_model + key + 1
        item = np.full(len(tops), UNKNOWN, dtype=np.int32)
        item[tops["item_id"].is_not_null().to_numpy()] = self._items.encode(tops["item_id"].drop_nulls())

        starts, item = grouped(group, item, len(models) * groups_per_model)
        _, position = grouped(group, tops["position"].to_numpy(), len(models) * groups_per_model)
        return {
            model: PlacedLists(starts[number * groups_per_model + 1 :][:groups_per_model], item, position)
            for number, model in enumerate(models.ids)
        }


def _keys_of(tops: pl.DataFrame) -> pl.Series:
    """Return a number for each row's request. It is only good within one process."""
    key = pl.struct(name for name in ("user_id", "request_id") if name in tops.columns)
    return tops.select(key.hash().reinterpret(signed=True)).to_series()


def _codes(ids: pl.Series, known: Vocabulary) -> Ints:
    """Return the codes of ids that come in long runs."""
    run_ids, lengths = id_runs(ids)
    return np.repeat(known.encode(run_ids), lengths)


def _rows(pairs: Mapping[tuple[str, str], tuple[PlacedLists, PlacedLists]]) -> pl.DataFrame:
    """Return a row for each pair that has lists for some of the same requests."""
    rows = []
    for (model, versus), lists in pairs.items():
        shared, rbo = overlap(*lists)
        if len(shared):
            rows.append((model, versus, shared.mean(), rbo.mean(), len(shared)))
    return pl.DataFrame(rows, _OVERLAPS, orient="row")
