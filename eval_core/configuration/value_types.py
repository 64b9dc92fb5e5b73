"""The kinds of value that settings take, each checked and brought to one spelling."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ByteSize, TypeAdapter

from eval_core.common.dates import zone_name
from eval_core.metrics.names import parse_metrics
from eval_core.ranking.candidates import UNSAMPLED, Sampling, is_sampling, parse_samplings

MAX_DAYS = 3660
_LEAST_MEMORY = 500_000_000


def _days(given: Any) -> int:
    match = re.fullmatch(r"([0-9]{1,9}) *(d|days?|w|weeks?)", str(given).strip().lower())
    if not match:
        raise ValueError(f'{given!r} is not a number of days or weeks. Write it like "7d" or "2w".')
    days = int(match[1]) * (7 if match[2].startswith("w") else 1)
    if not 1 <= days <= MAX_DAYS:
        raise ValueError(f"{given!r} must be between 1 and {MAX_DAYS:,} days.")
    return days


def _seconds(given: Any) -> int:
    match = re.fullmatch(
        r"([1-9][0-9]{0,6}) *(s|sec|seconds?|m|min|minutes?|h|hours?|d|days?)", str(given).strip().lower()
    )
    if not match:
        raise ValueError(f'{given!r} is not a length of time. Write it like "90s", "30m" or "2h".')
    return int(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[match[2][0]]


def _bytes(given: Any) -> int:
    try:
        size = int(TypeAdapter(ByteSize).validate_python(given))
    except ValueError:
        raise ValueError(f'{given!r} is not a size. Write it like "4GB".') from None
    if size < _LEAST_MEMORY:
        raise ValueError(f'{given!r} is too little. Give at least "500MB".')
    return size


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _candidate_sets(name: str) -> str:
    name = name.strip().lower()
    if name in UNSAMPLED or not re.fullmatch(r"[a-z][\w-]*(:[0-9]{1,4})?|(uniform|popular):.*", name):
        raise ValueError(f"'{name}' cannot name candidate sets. Use popular:100, or a word of your own.")
    return str(Sampling.parse(name)) if is_sampling(name) else name


def event_name(text: str) -> str:
    """Return an event's name in lower case and without padding, as names are compared."""
    return text.strip().lower()


Days = Annotated[int, BeforeValidator(_days)]
Seconds = Annotated[int, BeforeValidator(_seconds)]
Zone = Annotated[str, AfterValidator(zone_name)]
Bytes = Annotated[int, BeforeValidator(_bytes)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
EventNames = Annotated[Names, AfterValidator(lambda names: tuple(sorted(set(map(event_name, names)))))]
MetricNames = Annotated[Names, AfterValidator(lambda names: tuple(map(str, parse_metrics(names))))]
SamplingNames = Annotated[Names, AfterValidator(lambda names: tuple(map(str, parse_samplings(names))))]
CandidateSets = Annotated[str, AfterValidator(_candidate_sets)]
