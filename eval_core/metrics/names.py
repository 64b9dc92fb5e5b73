"""The registry of metrics. A metric's name carries its options and its cutoff, and parses back."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, Literal, dataclass_transform, get_args, get_origin, get_type_hints

from eval_core.common.registry import is_built_in, register
from eval_core.errors import InputError, suggestion

MAX_K = 1_000_000
SOURCE_DEPTH = 100  # how many of a source's items a ranker is given, unless that is declared
DEFAULT_METRICS = ("ndcg@10", "map@10", "mrr@10", "precision@10", "recall@10", "hit_rate@10")

REGISTRY: dict[str, type["Metric"]] = {}
_NAME = re.compile(r"(?P<name>[\w-]+)(?:\((?P<options>[^()]*)\))?(?:@(?P<k>[0-9]{1,18}))?")


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _Declared:
    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)


class Metric(_Declared):
    """A metric with its options and its cutoff. A subclass that sets `name` is registered under it.

    Annotated attributes are its options: a `Literal` of choices, a number, or text such as a column's name.

    >>> str(Metric.parse("NDCG(ideal=relevant, gain=exp)@10"))
    'ndcg(gain=exp)@10'
    """

    name: ClassVar[str]
    bounds: ClassVar[tuple[float, float]]
    higher_is_better: ClassVar[bool | None]  # None where neither direction is better
    cutoff: ClassVar[Literal["optional", "required", "none"]] = "optional"

    k: int | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            _register(cls)

    def __post_init__(self) -> None:
        if self.k is None and self.cutoff == "required":
            raise self._needs_cutoff()
        if self.k is not None and self.cutoff == "none":
            raise InputError(f"takes no cutoff. Write it without @{self.k}.")
        if self.k is not None and not 1 <= self.k <= MAX_K:
            raise InputError(f"needs a cutoff from 1 to {MAX_K:,}.")

    def _needs_cutoff(self) -> InputError:
        return InputError(f"is measured against k, so it needs a cutoff, such as {self}@10.")

    @staticmethod
    def parse(name: "str | Metric") -> "Metric":
        """Return the metric of this name. The errors of `__post_init__` get the name as their subject."""
        if isinstance(name, Metric):
            return name
        try:
            return _parse("".join(str(name).lower().split()))
        except InputError as error:
            raise InputError(f"The metric '{name}' {error}") from None

    def __str__(self) -> str:
        chosen = ((field, getattr(self, field.name)) for field in fields(self) if field.name != "k")
        options = ",".join(
            f"{field.name}={_spelled(value)}" for field, value in chosen if value != field.default
        )
        return self.name + (f"({options})" if options else "") + (f"@{self.k}" if self.k else "")

    @classmethod
    def is_built_in(cls) -> bool:
        return is_built_in(cls)

    @property
    def is_share(self) -> bool:
        """Whether each request has a value from 0 to 1."""
        return self.bounds[0] >= 0 and self.bounds[1] <= 1

    @property
    def graded_by(self) -> str | None:
        """The outcome whose grades it reads, or None for those of the relevance."""
        return None

    def rises_with_quality(self, harms: Collection[str]) -> bool | None:
        """Return `higher_is_better`, or its opposite if the metric's outcome is among the harms."""
        if self.higher_is_better is None:
            return None
        return self.higher_is_better != (self.graded_by in harms)

    @property
    def attributes(self) -> set[str]:
        """The item attributes that it reads."""
        return set()


def parse_metrics(names: str | Iterable[str | Metric]) -> tuple[Metric, ...]:
    """Return the distinct metrics among these names, in the order given."""
    metrics = tuple(dict.fromkeys(map(Metric.parse, [names] if isinstance(names, str) else names)))
    if not metrics:
        raise InputError("No metric was asked for. Name at least one, such as ndcg@10.")
    return metrics


def check_outcomes(metrics: Sequence[Metric], outcomes: Collection[str], harms: Collection[str]) -> None:
    """Raise for a metric of an unknown outcome, or if the first, by which models are judged, is of a harm."""
    for metric in metrics:
        if metric.graded_by and metric.graded_by not in outcomes:
            remedy = f"Declare it as [outcomes.{metric.graded_by}], or with `outcomes=` in Python."
            raise InputError(
                f"The metric '{metric}' has the unknown outcome '{metric.graded_by}'. "
                f"{suggestion(metric.graded_by, outcomes) if outcomes else remedy}"
            )
    if metrics[0].graded_by in harms:
        raise InputError(
            f"The main metric cannot be {metrics[0]}: '{metrics[0].graded_by}' is a harm, so a broken model that "
            f"finds nothing would win. Put another metric first. In the gate, make {metrics[0]} a guard."
        )


def outcome_names(given: Iterable[str]) -> list[str]:
    """Return the names of outcomes as metrics spell them, or raise if a metric could not name one."""
    names = [str(name).lower() for name in given]
    for name in names:
        if not re.fullmatch(r"\w[\w-]{0,62}", name) or names.count(name) > 1:
            raise InputError(
                f"'{name}' cannot name an outcome. A name is one word of letters, digits and _, "
                "and must differ from the other outcomes' names by more than its case."
            )
    return names


def deepest_cutoff(metrics: Iterable[Metric]) -> int | None:
    """Return how far down a ranking these metrics look, or None if one has no cutoff."""
    cutoffs = [metric.k or 0 for metric in metrics]
    return max(cutoffs, default=1) if all(cutoffs) else None


def _register(metric: type[Metric]) -> None:
    place = f"The metric class {metric.__qualname__}"
    if not re.fullmatch(r"[a-z][a-z0-9_]*", metric.name):
        raise InputError(f"{place} is named '{metric.name}'. Use lower-case letters, digits and _.")
    if missing := [fact for fact in ("bounds", "higher_is_better") if not hasattr(metric, fact)]:
        raise InputError(f"{place} must declare `{missing[0]}`.")
    register(REGISTRY, metric.name, metric, "metric")


def _parse(text: str) -> Metric:
    if not (parts := _NAME.fullmatch(text)):
        raise InputError("cannot be read. Write it like ndcg@10 or ndcg(gain=exp)@10.")
    if not (metric := REGISTRY.get(parts["name"])):
        raise InputError(f"is unknown. {suggestion(parts['name'], REGISTRY)}")
    if lacking := sorted(getattr(metric, "__abstractmethods__", ())):
        raise InputError(f"lacks the method `{lacking[0]}`. Add it to {metric.__qualname__}.")
    types, options = _option_types(metric) if parts["options"] else {}, dict[str, Any]()
    for setting in filter(None, (parts["options"] or "").split(",")):
        option, _, given = setting.partition("=")
        if option not in types:
            raise InputError(
                f"has no option '{option}'. {suggestion(option, types) if types else 'It takes none.'}"
            )
        value = _option(option, given, types[option])
        if options.setdefault(option, value) != value:
            raise InputError(f"sets {option} twice. Ask for two metrics instead.")
    for field in fields(metric):
        if field.default is MISSING and field.name not in options:
            raise InputError(f"needs the option '{field.name}', as in {metric.name}({field.name}=...)@10.")
    return metric(k=int(parts["k"]) if parts["k"] else None, **options)


def _option_types(metric: type[Metric]) -> dict[str, Any]:
    hints = get_type_hints(metric)
    return {field.name: hints[field.name] for field in fields(metric) if field.name != "k"}


def _option(option: str, text: str, hint: Any) -> Any:
    if get_origin(hint) is Literal:
        if text not in get_args(hint):
            raise InputError(f"cannot have {option} '{text}'. {suggestion(text, get_args(hint))}")
        return text
    kind = (get_args(hint) or [hint])[0]
    try:
        value = {"true": True, "false": False}[text] if kind is bool else kind(text)
    except (KeyError, ValueError):
        value = ""
    if value == "" or (kind is float and not math.isfinite(value)):
        raise InputError(f"cannot have {option} '{text}'. Give {option} a value of type {kind.__name__}.")
    return value


def _spelled(value: object) -> str:
    return str(value).lower().removesuffix(".0" if isinstance(value, float) else "")
