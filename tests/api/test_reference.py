"""docs/api.md is current, and the docstrings describe the whole public API."""

from dataclasses import dataclass

import pytest

import eval_core
from docs import make_api


@pytest.fixture(scope="module")
def page():
    return make_api.Page()


def test_the_page_is_current(page):
    assert make_api.PAGE.read_text(encoding="utf-8") == page.text, "Run `make reference`."


def test_every_public_name_and_parameter_is_documented(page):
    assert page.undocumented == []
    for name in eval_core.__all__:
        assert f"\n### `{name}`\n" in page.text


def test_a_signature_is_the_real_one(page):
    assert "Recipe(function: Callable[..., Any], /, **params: Any)" in page.text
    assert "    k: int = 10,\n    *,\n    position_curve: Sequence[float] | None = None,\n" in page.text


@dataclass
class Careless:
    described: int  # a number
    bare: int

    @property
    def silent(self) -> int:
        return self.bare

    def scaled(self, factor: int) -> int:
        """Return a multiple.

        Args:
            times: The old name of the factor.
        """
        return self.bare * factor


def test_what_is_undocumented_is_named(monkeypatch):
    monkeypatch.setattr(make_api, "GROUPS", {"Careless": [Careless]})
    assert make_api.Page().undocumented == [
        *(f"{name} is in no group" for name in eval_core.__all__),
        "Careless has no docstring",
        "Careless.bare has no comment",
        "Careless.silent has no docstring",
        "Careless.scaled(factor) has no entry",
        "Careless.scaled has no parameter times",
    ]
