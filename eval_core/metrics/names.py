"""Metric names. A name carries the metric's options, and parses back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from eval_core.errors import InputError, suggestion

MAX_K = 1_000_000
DEFAULT_METRICS = ("ndcg@10", "map@10", "mrr@10", "precision@10", "recall@10", "hit_rate@10")

# The first choice of each option is its default.
_CHOICES = {
    "gain": ("linear", "exp", "binary"),
    "discount": ("log2", "max"),
    "ideal": ("relevant", "k"),
    "over": ("relevant", "min"),
}
_OPTIONS = {
    "cg": ("gain",),
    "dcg": ("gain", "discount"),
    "idcg": ("gain", "discount"),
    "ndcg": ("gain", "discount", "ideal"),
    "precision": (),
    "recall": ("over",),
    "map": ("over",),
    "mrr": (),
    "hit_rate": (),
}
_NAME = re.compile(r"(?P<kind>[\w-]+)(?:\((?P<options>[^()]*)\))?(?:@(?P<k>[0-9]{1,18}))?")


@dataclass(frozen=True)
class Metric:
    """A metric with its options and its cutoff.

    >>> str(Metric.parse("NDCG(ideal=relevant, gain=exp)@10"))
    'ndcg(gain=exp)@10'
    """

    kind: str
    k: int | None = None
    gain: str = "linear"
    discount: str = "log2"
    ideal: str = "relevant"
    over: str = "relevant"

    @classmethod
    def parse(cls, name: str) -> Self:
        try:
            return cls._parse("".join(str(name).lower().split()))
        except InputError as error:
            raise InputError(f"The metric '{name}' {error}") from None

    @classmethod
    def _parse(cls, name: str) -> Self:
        parts = _NAME.fullmatch(name)
        if not parts:
            raise InputError("cannot be read. Write it like ndcg@10 or ndcg(gain=exp)@10.")
        kind, k = parts["kind"], int(parts["k"]) if parts["k"] else None
        if kind not in _OPTIONS:
            raise InputError(f"is unknown. {suggestion(kind, _OPTIONS)}")
        if k is not None and not 1 <= k <= MAX_K:
            raise InputError(f"needs a cutoff from 1 to {MAX_K:,}.")
        metric = cls(kind, k, **_options(kind, parts["options"] or ""))
        if k is None and (kind == "precision" or metric.ideal == "k"):
            raise InputError(f"is measured against k, so it needs a cutoff, such as {metric}@10.")
        return metric

    def __str__(self) -> str:
        chosen = ((option, getattr(self, option)) for option in _OPTIONS[self.kind])
        options = ",".join(f"{option}={value}" for option, value in chosen if value != _CHOICES[option][0])
        return self.kind + (f"({options})" if options else "") + (f"@{self.k}" if self.k else "")

    @property
    def is_share(self) -> bool:
        """Whether every value lies in [0, 1]."""
        return self.kind not in ("cg", "dcg", "idcg")


def _options(kind: str, text: str) -> dict[str, str]:
    options: dict[str, str] = {}
    for option, _, value in (setting.partition("=") for setting in text.split(",") if setting):
        if option not in _OPTIONS[kind]:
            known = suggestion(option, _OPTIONS[kind]) if _OPTIONS[kind] else "It takes none."
            raise InputError(f"has no option '{option}'. {known}")
        if value not in _CHOICES[option]:
            raise InputError(f"cannot have {option} '{value}'. {suggestion(value, _CHOICES[option])}")
        if options.setdefault(option, value) != value:
            raise InputError(f"sets {option} twice. Ask for two metrics instead.")
    return options


def parse_metrics(names: str | Iterable[str]) -> tuple[Metric, ...]:
    """The distinct metrics among these names, in the order given."""
    metrics = tuple(dict.fromkeys(map(Metric.parse, [names] if isinstance(names, str) else names)))
    if not metrics:
        raise InputError("No metric was asked for. Name at least one, such as ndcg@10.")
    return metrics


def deepest_cutoff(metrics: Iterable[Metric]) -> int | None:
    """How far down a ranking these metrics look; None if one has no cutoff."""
    cutoffs = [metric.k or 0 for metric in metrics]
    return max(cutoffs) if all(cutoffs) else None
