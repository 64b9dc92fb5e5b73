"""Each request's value of each metric."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval_core.common.arrays import Floats, Ints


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

    @classmethod
    def gathered(cls, shape: tuple[int, int], parts: Sequence["Part"]) -> "Values":
        """Put parts together, later ones over earlier ones. What no part covers is NaN."""
        if len(parts) == 1 and parts[0].values.value.shape == shape:
            return parts[0].values

        def side(name: str) -> Floats:
            whole = np.full(shape, np.nan)
            for part in parts:
                for row, values in zip(part.metrics, getattr(part.values, name), strict=True):
                    whole[row, part.requests] = values
            return whole

        if all(part.values.is_exact for part in parts):
            return cls.exact(side("value"))
        return cls(side("value"), side("worst"), side("best"))

    @property
    def is_exact(self) -> bool:
        return self.worst is self.value


@dataclass(frozen=True)
class Part:
    """The values of some metrics, by their rows in the whole, for some requests."""

    values: Values
    metrics: Sequence[int]
    requests: Ints | slice
