"""What batches leave behind, in a form that adds up."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

from eval_core.engine.scoring.collectors import Collector, Counts, Patterns
from eval_core.errors import InputError
from eval_core.ranking.patterns import ListPattern

Collected = TypeVar("Collected", bound=Collector)

# So many parts are held before they are merged, or fewer if they have so many rows.
_MOST_PARTS = 8
_MOST_ROWS = 300_000


@dataclass
class Totals:
    """Each collector's sums over some batches, unless a model was refused."""

    collected: dict[type[Collector], Collector] = field(default_factory=dict)
    refusals: dict[str, InputError] = field(default_factory=dict)

    def __getitem__(self, collector: type[Collected]) -> Collected:
        return cast("Collected", self.collected[collector])

    def __contains__(self, collector: type[Collector]) -> bool:
        return collector in self.collected

    def counts(self, model: str | None) -> Counter[str]:
        return self[Counts].by_model.get(model, Counter())

    def pattern(self, model: str) -> ListPattern:
        return self[Patterns].by_model.get(model, ListPattern())

    @classmethod
    def merged(cls, parts: Iterable["Totals"]) -> "Totals":
        """Add up any number of parts, holding only a few at a time."""
        held: list[Totals] = []
        for part in parts:
            held.append(part)
            rows = sum(collector.rows for totals in held for collector in totals.collected.values())
            if len(held) == _MOST_PARTS or rows > _MOST_ROWS:
                held = [cls._sum(held)]
        return cls._sum(held)

    @classmethod
    def _sum(cls, parts: Sequence["Totals"]) -> "Totals":
        if len(parts) == 1:
            return parts[0]
        refusals: dict[str, InputError] = {}
        for part in parts:
            refusals = part.refusals | refusals  # A model's first fault is the one to tell.
        if refusals:
            return cls(refusals=refusals)
        collectors = parts[0].collected
        return cls(
            {collector: collector.merged([part[collector] for part in parts]) for collector in collectors}
        )
