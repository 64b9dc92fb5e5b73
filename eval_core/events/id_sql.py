"""SQL for ids. An id is text, but one that spells an integer is loaded as that integer, which is much faster."""

from eval_core.common.clean_ids import WHOLE_NUMBER
from eval_core.common.sqlfiles import literal

ROLES = ("user", "item")


def parsed(text: str) -> str:
    """Return SQL for the integer that a text may spell. A cast that fails is slow, so most text is not tried."""
    return f"case when {text} < ':' and strlen({text}) <= 20 then try_cast({text} as bigint) end"


def if_spelled(integer: str, text: str) -> str:
    """Return SQL for the integer if the text is exactly its spelling, which 007, +7 and 7.0 are not."""
    return f"case when ({integer})::varchar = {text} then {integer} end"


def as_text(role: str) -> str:
    """Return SQL for a staged row's id as text, in whichever of its two columns it is."""
    return f"coalesce({role}_text, {role}_integer::varchar)"


def id_hash(column: str, kind: str) -> str:
    """Return SQL for a hash of an id that is the same whether the column has it as an integer or as text."""
    if kind == "BIGINT":
        return f"hash({column})"
    return f"case when {if_spelled(parsed(column), column)} is null then hash({column}) else hash({column}::bigint) end"


def stable_hash(text: str) -> str:
    """Return SQL for a session's or event's id as a number. MD5, unlike DuckDB's hash, is the same in every version."""
    return f"(md5_number({_without_zero_fraction(text)}) >> 65)::bigint"


def user_hash(text: str) -> str:
    """Return SQL for the hash by which forgotten.json knows a user."""
    return f"sha256({_without_zero_fraction(text)})"


def _without_zero_fraction(text: str) -> str:
    respelled = f"regexp_replace({text}, {literal(WHOLE_NUMBER)}, '\\1')"
    return f"case when contains({text}, '.0') then {respelled} else {text} end"
