"""Whether a page quotes what a command prints."""

import re

import pytest

_FIGURE = re.compile(r"(?<![\w@:.-])[+-]?\d[\d,]*(?:\.\d+)?(?!\w|-\d|:\d)")


def _words(text):
    return " ".join(re.sub("─+", "─", text).split())


def assert_quoted(quoted, printed, *, tolerance=None):
    """The quote's words must be printed, in order and from the start, but for what each … leaves out.

    Figures must be within the relative `tolerance`, or within a point for percentages. Without one, any will do.
    """
    parts = [_words(part) for part in quoted.split("…")]
    patterns = [f"({_FIGURE.pattern})".join(map(re.escape, _FIGURE.split(part))) for part in parts]
    found = re.fullmatch(".*?".join(patterns), _words(printed))
    assert found, printed
    if tolerance is None:
        return
    expected = [figure for part in parts for figure in _FIGURE.finditer(part)]
    for figure, actual in zip(expected, found.groups(), strict=True):
        is_percentage = figure.string[figure.end() :].startswith("%")
        assert float(actual.replace(",", "")) == pytest.approx(
            float(figure[0].replace(",", "")), rel=tolerance, abs=1 if is_percentage else 0
        ), printed
