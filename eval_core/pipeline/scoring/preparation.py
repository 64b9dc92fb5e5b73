"""Each model's output is read and checked once, and its lists are sorted out by batch."""

import math
from collections import Counter

import numpy as np

from eval_core.engine.list_reader import ListReader
from eval_core.engine.models import check_factors
from eval_core.engine.partitions import Partitions
from eval_core.errors import InputError
from eval_core.pipeline.scoring.sources import Source
from eval_core.pipeline.scoring.split import Split
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.ranking.factors import Factors
from eval_core.ranking.patterns import ListPattern
from eval_core.readers.tables.table import open_table

# Late events shorten a few exported candidate sets. Past this share, the file is not those sets.
_MOST_SHORT_SETS = 0.05
# They also move the items' popularity a little. This is allowed for that, beside six deviations of chance.
_MOST_DRIFT = 0.05


def read_model(source: Source, number: int, split: Split, workspace: Workspace) -> dict[str, int]:
    """Returns what it counted."""
    items = split.catalogue.items
    if source.is_scorer:
        scorer = source.load_scorer()
        if not isinstance(scorer, Factors):
            return {}
        check_factors(scorer, source.path, split.users, items, "the log's window")
        codes = items.encode(scorer.item_ids)
        with_vector = int(np.count_nonzero((codes >= 0) & (codes < split.catalogue.size)))
        return {"items_without_vector": split.catalogue.size - with_vector}
    with open_table(source.location, "lists", source.settings) as table:
        reader = ListReader(table, split.users, items, "the log's window")
        (folder := workspace.lists(number)).mkdir(parents=True)
        Partitions(folder).fill(reader, split.bounds)
        return reader.finish()


def check_candidate_sets(source: Source, pattern: ListPattern, counts: Counter[str]) -> None:
    if found := pattern.candidate_sets():
        users, size = found
        raise InputError(
            f"{source.path} holds scored candidates, not a ranking of the full catalogue: {users:,} of its "
            f"lists are all of that user's relevant items and {size:,} others. Declare its sets, "
            f'as candidates = "popular:{size}" or "uniform:{size}", and it will get sampled results only.'
        )
    if (short := counts["users_with_short_candidate_set"]) > _MOST_SHORT_SETS * counts["users_served"]:
        raise InputError(
            f"{source.path} has fewer negatives than {source.settings.candidates} calls for in {short:,} of its "
            f"{counts['users_served']:,} sets. Score every pair of `nightrank export candidates` for this date."
        )
    listed, due = counts["popular_negatives"], counts["popular_negatives_due"]
    if abs(listed - due) > _MOST_DRIFT * due + 6 * math.sqrt(listed + due):
        raise InputError(
            f"{source.path} does not hold {source.settings.candidates} sets: {listed:,} of its negatives are popular "
            f"items, where such a draw gives {due:,}. Declare the kind that was exported, or a name of your own."
        )
