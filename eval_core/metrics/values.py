"""Each request's value of each metric."""

from dataclasses import dataclass

from eval_core.common.arrays import Floats


@dataclass(frozen=True)
class Values:
    """A row per metric and a column per request: the expectation over tie orders, and its extremes.

    NaN leaves a request out of a metric.
    """

    value: Floats
    worst: Floats
    best: Floats

    @classmethod
    def exact(cls, value: Floats) -> "Values":
        """Where nothing ties, one array serves as all three."""
        return cls(value, value, value)

    @property
    def is_exact(self) -> bool:
        return self.worst is self.value

    def with_rows(self, rows: list[int], other: "Values") -> "Values":
        """Return these values with some metrics' rows taken from the other. It may write to its own arrays."""
        values = self
        if self.is_exact and not other.is_exact:
            values = Values(self.value, self.value.copy(), self.value.copy())
        values.value[rows] = other.value[rows]
        values.worst[rows] = other.worst[rows]
        values.best[rows] = other.best[rows]
        return values
