"""Write docs/api.md from the docstrings of the public API: `python -m docs.make_api`.

A docstring has paragraphs, then any of the sections Args, Attributes, Returns and Raises, and then any example.
A field of a dataclass may be described by a comment on its line instead.
"""

import ast
import dataclasses
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import eval_core
from eval_core.api.pooled_results import PooledResult
from eval_core.results.answer import Answer
from eval_core.results.findings import Finding
from eval_core.results.gaps import Gap
from eval_core.stats.exposure import RewardEstimate

PAGE = Path(__file__).with_name("api.md")
WIDTH = 120

GROUPS: dict[str, list[Any]] = {
    "Scoring models": [
        eval_core.evaluate,
        eval_core.compare,
        eval_core.Split,
        eval_core.Backtest,
        eval_core.estimate_reward,
    ],
    "Models and inputs": [eval_core.TopK, eval_core.Factors, eval_core.Recipe, eval_core.Input],
    "Results": [
        eval_core.Result,
        eval_core.Comparison,
        PooledResult,
        eval_core.PooledComparison,
        Answer,
        Gap,
        eval_core.Verdict,
        eval_core.Diff,
        eval_core.Stages,
        RewardEstimate,
        Finding,
    ],
    "Errors": [eval_core.InputError],
}
# Classes that a user constructs. The others are only returned, so the page gives no signature for them.
CONSTRUCTED = {"Split", "Backtest", "TopK", "Factors", "Recipe", "Input"}
# Members without an underscore that only nightrank's other packages use.
INTERNAL = {
    "TopK": {"table", "long_rows"},
    "Comparison": {"run", "view", "has_catalogue", "has_users"},
    "Answer": {"about", "with_details", "cites_gap"},
    "Verdict": {"invalid", "decision", "by_role", "row"},
    "Diff": {"of"},
    "Finding": {"summary"},
}

_OPENING = """\
# Python API

This page describes every name that `eval_core` exports, and what the calls return. For a guide with examples, see
[Python and `score`](python.md). `help()` shows the same text, because `make reference` writes this page from the
docstrings.
"""
_SECTION = re.compile(r"(?m)^(Args|Attributes|Returns|Raises):\n((?:    .*\n?)+)")
_ENTRY = re.compile(r"(?m)^(\w+(?:, \w+)*): (.*(?:\n    .*)*)")


class Docstring(NamedTuple):
    paragraphs: list[str]
    sections: dict[str, str]
    example: str

    @classmethod
    def of(cls, documented: Any) -> "Docstring":
        text, prompt, example = inspect.cleandoc(documented.__doc__ or "").partition(">>> ")
        sections = {title: textwrap.dedent(body) for title, body in _SECTION.findall(text)}
        paragraphs = [_one_line(paragraph) for paragraph in _SECTION.sub("", text).split("\n\n")]
        return cls(list(filter(None, paragraphs)), sections, prompt + example)

    def entries(self, section: str) -> list[tuple[list[str], str]]:
        """Return each entry of a section: the names that it is about, and its text."""
        found = _ENTRY.findall(self.sections.get(section, ""))
        return [(names.split(", "), _one_line(text)) for names, text in found]


class Page:
    """The text of the reference, and a sentence for each thing that the docstrings leave undocumented."""

    def __init__(self) -> None:
        self.undocumented: list[str] = []
        self.text = "\n\n".join(self._blocks()) + "\n"

    def _blocks(self) -> Iterator[str]:
        listed = {documented.__name__ for group in GROUPS.values() for documented in group}
        self.undocumented += [f"{name} is in no group" for name in eval_core.__all__ if name not in listed]
        yield _OPENING.rstrip()
        yield _index()
        for title, group in GROUPS.items():
            yield f"## {title}"
            for documented in group:
                yield f"### `{documented.__name__}`"
                if inspect.isclass(documented):
                    yield from self._class(documented)
                else:
                    yield from self._described(documented.__name__, documented, is_called=True)

    def _class(self, cls: type) -> Iterator[str]:
        name = cls.__name__
        yield from self._described(name, cls, is_called=name in CONSTRUCTED)
        if rows := list(self._attributes(cls)):
            yield _table(["Attribute", "Type", "Meaning"], rows)
        if cls is Finding:
            yield "Each kind of finding is a subclass with further attributes."
            yield _table(["Class", "`kind`", "Meaning", "Further attributes"], list(self._kinds(cls)))
        for member_name, member in _members(cls).items():
            if inspect.isroutine(member) and not isinstance(member, cached_property):
                yield f"#### `{name}.{member_name}`"
                yield from self._described(f"{name}.{member_name}", getattr(cls, member_name), is_called=True)

    def _described(self, name: str, documented: Any, *, is_called: bool) -> Iterator[str]:
        """Yield any signature, and then the parts of the docstring."""
        docstring = self._docstring(name, documented)
        if is_called:
            yield f"```text\n{_signature(name, documented)}\n```"
        yield from map(_wrapped, docstring.paragraphs)
        if is_called:
            yield from self._parameters(name, documented, docstring)
        if returned := docstring.sections.get("Returns"):
            yield _wrapped(f"**Returns:** {_one_line(returned)}")
        for errors, cause in docstring.entries("Raises"):
            yield _wrapped(f"**Raises** {_names(errors)}: {cause}")
        if docstring.example:
            yield f"```pycon\n{docstring.example}\n```"

    def _parameters(self, name: str, function: Any, docstring: Docstring) -> Iterator[str]:
        entries = docstring.entries("Args")
        described = {parameter for names, _ in entries for parameter in names}
        parameters = {parameter.name for parameter in _parameters_of(function)}
        self.undocumented += [f"{name}({missing}) has no entry" for missing in sorted(parameters - described)]
        self.undocumented += [f"{name} has no parameter {stale}" for stale in sorted(described - parameters)]
        if entries:
            yield _table(["Parameter", "Meaning"], [[_names(names), text] for names, text in entries])

    def _attributes(self, cls: type) -> Iterator[list[str]]:
        """Yield a row for each field and property. The fields of a class that is constructed are its parameters."""
        entries = Docstring.of(cls).entries("Attributes")
        meanings = _field_comments(cls) | {name: text for names, text in entries for name in names}
        fields = {} if cls.__name__ in CONSTRUCTED else inspect.get_annotations(cls)
        for name, annotation in fields.items():
            if _is_public(cls, name):
                if name not in meanings:
                    self.undocumented.append(f"{cls.__name__}.{name} has no comment")
                yield [f"`{name}`", f"`{_type_name(annotation)}`", meanings.get(name, "")]
        for name, member in _members(cls).items():
            if isinstance(member, property | cached_property):
                getter = member.func if isinstance(member, cached_property) else member.fget
                meaning = " ".join(self._docstring(f"{cls.__name__}.{name}", getter).paragraphs)
                yield [f"`{name}`", f"`{_type_name(getter.__annotations__['return'])}`", meaning]

    def _kinds(self, base: type) -> Iterator[list[str]]:
        """Yield a row for each subclass of `Finding` that stands in its module."""
        shared = inspect.get_annotations(base)
        for cls in vars(sys.modules[base.__module__]).values():
            if dataclasses.is_dataclass(cls) and isinstance(cls, type) and base in cls.__mro__[1:]:
                kind = f"`{cls.kind}`" if hasattr(cls, "kind") else ""
                further = [field.name for field in dataclasses.fields(cls) if field.name not in shared]
                meaning = " ".join(self._docstring(cls.__name__, cls).paragraphs)
                yield [f"`{cls.__name__}`", kind, meaning, _names(further)]

    def _docstring(self, name: str, documented: Any) -> Docstring:
        docstring = Docstring.of(documented)
        # A dataclass without a docstring is given its signature as one.
        if not docstring.paragraphs or docstring.paragraphs[0].startswith(f"{name}("):
            self.undocumented.append(f"{name} has no docstring")
        return docstring


def _index() -> str:
    rows = [
        [title, ", ".join(f"[`{entry.__name__}`](#{entry.__name__.lower()})" for entry in group)]
        for title, group in GROUPS.items()
    ]
    return _table(["Group", "Names"], rows)


def _is_public(cls: type, name: str) -> bool:
    return not name.startswith("_") and name not in INTERNAL.get(cls.__name__, ())


def _members(cls: type) -> dict[str, Any]:
    return {name: member for name, member in vars(cls).items() if _is_public(cls, name)}


def _field_comments(cls: type) -> dict[str, str]:
    """Return, as a sentence, the comment that ends each field's line or else stands above it."""
    source = textwrap.dedent(inspect.getsource(cls))
    lines = source.splitlines()
    comments = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            comment = lines[(node.end_lineno or node.lineno) - 1].partition("  # ")[2]
            above = lines[node.lineno - 2].strip()
            if not comment and above.startswith("# "):
                comment = above.removeprefix("# ")
            if comment:
                comments[node.target.id] = f"{comment[0].upper()}{comment[1:].rstrip('.')}."
    return comments


def _parameters_of(function: Any) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [parameter for parameter in parameters if parameter.name != "self"]


def _signature(name: str, function: Any) -> str:
    """Return a call's signature: on one line if that fits, and otherwise with a line for each parameter."""
    parameters = _parameters_of(function)
    parts = []
    for parameter in parameters:
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        stars = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parts.append(f"{stars}{parameter.name}: {_type_name(parameter.annotation)}{default}")
    if positional_only := sum(parameter.kind is parameter.POSITIONAL_ONLY for parameter in parameters):
        parts.insert(positional_only, "/")
    returned = inspect.signature(function).return_annotation
    ending = "" if inspect.isclass(function) else f" -> {_type_name(returned)}"
    one_line = f"{name}({', '.join(parts)}){ending}"
    if len(one_line) <= WIDTH:
        return one_line
    return "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){ending}"])


def _type_name(annotation: Any) -> str:
    """Return a type without its modules, spelled alike by every version of Python."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (Union, UnionType):
        return " | ".join(map(_type_name, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type_name, arguments))}]"
    if isinstance(annotation, str):
        return annotation
    return {None: "None", NoneType: "None", ...: "..."}.get(annotation) or str(annotation.__name__)


def _table(headers: list[str], rows: list[list[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |" for cells in lines)


def _names(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _wrapped(paragraph: str) -> str:
    return textwrap.fill(paragraph, WIDTH, break_long_words=False, break_on_hyphens=False)


if __name__ == "__main__":
    page = Page()
    PAGE.write_text(page.text, encoding="utf-8")
    sys.exit("\n".join(page.undocumented) or None)
