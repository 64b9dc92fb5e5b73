"""A collector for each table of results. It takes in a part of a batch, merges with others, and finishes."""

from eval_core.engine.scoring.collectors.by_item import ItemShares, TopCounts
from eval_core.engine.scoring.collectors.collector import Collector
from eval_core.engine.scoring.collectors.hits import Hits
from eval_core.engine.scoring.collectors.means import Means
from eval_core.engine.scoring.collectors.ndcg_by_cutoff import NdcgByCutoff
from eval_core.engine.scoring.collectors.rewards import Rewards
from eval_core.engine.scoring.collectors.soundness import Counts, Patterns
from eval_core.engine.scoring.collectors.stages import Stages
from eval_core.engine.scoring.collectors.tops import Tops

COLLECTORS: tuple[type[Collector], ...] = (
    Means,
    TopCounts,
    ItemShares,
    NdcgByCutoff,
    Tops,
    Hits,
    Rewards,
    Stages,
    Patterns,
    Counts,  # It comes last, as the others add counts to the part.
)

__all__ = [
    "COLLECTORS",
    "Collector",
    "Counts",
    "Hits",
    "ItemShares",
    "Means",
    "NdcgByCutoff",
    "Patterns",
    "Rewards",
    "Stages",
    "TopCounts",
    "Tops",
]
