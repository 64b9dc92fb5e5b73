import numpy as np
import pytest

from eval_core.stats.falls import find_fall


def alarm_rate(nights, window, noise, reach, tonight=1.0):
    """Each night's value is the mean of its window's days, so that neighbouring nights are alike."""
    days = np.random.default_rng(0).normal(0.2, noise * window**0.5, (1_000, nights + window))
    series = np.lib.stride_tricks.sliding_window_view(days, window, axis=1).mean(axis=2)
    return np.mean([find_fall(row[:-1], tonight * row[-1] + reach) is not None for row in series])


@pytest.mark.parametrize("nights", [7, 28])
@pytest.mark.parametrize("window", [1, 7])
@pytest.mark.parametrize(("noise", "reach"), [(0.01, 0.02), (0.004, 0)], ids=["few users", "many users"])
def test_a_steady_model_rarely_raises_an_alarm(nights, window, noise, reach):
    assert alarm_rate(nights, window, noise, reach) <= 0.01


def test_losing_a_fifth_raises_an_alarm():
    assert alarm_rate(28, 7, noise=0.004, reach=0.008, tonight=0.8) >= 0.98


def test_an_earlier_outage_does_not_hide_the_next():
    assert find_fall([0.2, 0.21, 0.0, 0.19, 0.2, float("nan"), 0.2, 0.21], ci_high=0.1).usual == 0.2


def test_a_few_nights_are_no_range():
    assert find_fall([0.2] * 6, ci_high=0.0) is None
