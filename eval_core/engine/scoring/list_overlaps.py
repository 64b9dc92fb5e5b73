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
        self.are_by_user = "request_id" not in tops.columns
        self._keys = Vocabulary.of(_key_runs(tops)[0])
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
        keys, key_lengths = _key_runs(tops)
        key = np.repeat(self._keys.encode(keys), key_lengths)
        names, name_lengths = id_runs(tops["model"])
        models = Vocabulary(names.unique(maintain_order=True))
        model = np.repeat(models.encode(names), name_lengths)
        item = np.full(len(tops), UNKNOWN, dtype=np.int32)
        item[tops["item_id"].is_not_null().to_numpy()] = self._items.encode(tops["item_id"].drop_nulls())

        # Each model has a group of rows for the unknown keys, which is passed over, and then one for each key.
        groups_per_model = len(self._keys) + 1
        groups = len(models) * groups_per_model
        group = model * groups_per_model + key + 1
        starts, item = grouped(group, item, groups)
        _, position = grouped(group, tops["position"].to_numpy(), groups)
        starts_by_model = starts[1:].reshape(len(models), groups_per_model)
        return {
            name: PlacedLists(list_starts, item, position)
            for name, list_starts in zip(models.ids, starts_by_model, strict=True)
        }


def _key_runs(tops: pl.DataFrame) -> tuple[pl.Series, Ints]:
    """Return a hash of the request of each run of rows, and the runs' lengths. Hashes hold within one process."""
    keys = tops.select(name for name in ("user_id", "request_id") if name in tops.columns)
    _, lengths = id_runs(keys.hash_rows().reinterpret(signed=True))
    # Ids that are numbers on one date may be text on the next.
    as_text = keys[np.cumsum(lengths) - 1].cast(pl.String)
    return as_text.hash_rows().reinterpret(signed=True), lengths


def _rows(pairs: Mapping[tuple[str, str], tuple[PlacedLists, PlacedLists]]) -> pl.DataFrame:
    """Return a row for each pair that has lists for some of the same requests."""
    rows = []
    for (model, versus), lists in pairs.items():
        shared, rbo = overlap(*lists)
        if len(shared):
            rows.append((model, versus, shared.mean(), rbo.mean(), len(shared)))
    return pl.DataFrame(rows, _OVERLAPS, orient="row")
