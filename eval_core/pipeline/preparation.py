"""Each model's output is read and checked once, and its lists are sorted out by batch."""

import numpy as np

from eval_core.inputs.lists import ListReader
from eval_core.inputs.partitions import Partitions
from eval_core.inputs.tables import open_table
from eval_core.models import check_factors
from eval_core.pipeline.sources import Source
from eval_core.pipeline.split import Split
from eval_core.pipeline.workspace import Workspace
from eval_core.ranking.factors import Factors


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
