"""Paired differences between models."""

import numpy as np

from eval_core.arrays import Floats


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment of p-values for being tested together.

    >>> holm(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
