"""Tell a query from SQL that could write.

A statement's type does not tell: a SELECT may hold a COPY in its WITH clause, or call a table function that
writes a log, and EXPLAIN ANALYZE runs whatever follows it. So the check is on DuckDB's own tokens.
"""

import re
from collections.abc import Sequence
from itertools import dropwhile, groupby, pairwise

import duckdb

from eval_core.common.sqlfiles import Connection, fetch
from eval_core.errors import InputError

_QUERY_STARTS = {
    *("select", "from", "with", "values", "table", "pivot", "unpivot", "pivot_wider", "pivot_longer"),
    *("describe", "desc", "summarize", "show"),
}
# Any other table function is refused, so that one which a later DuckDB adds is too.
_READING_FUNCTIONS = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|summary|glob|json_(each|tree)|pg_timezone_names"
    r"|(duckdb|pragma|read|parquet)_\w+"
)


def refuse_writing(connection: Connection, sql: str) -> None:
    """Raise unless every statement only reads."""
    words = _words(sql)
    for is_end, statement in groupby(words, key=lambda word: word == ";"):
        if is_end:
            continue
        first = _first_word(list(statement))
        if first not in _QUERY_STARTS:
            raise InputError(f"`nightrank sql` only reads, and {first.upper()} does not start a query.")
    if "copy" in words:
        raise InputError(
            "`nightrank sql` only reads, so COPY is not allowed. To save the result, use --csv or --out. If you "
            'mean a column named "copy", quote its name.'
        )
    called = {word.strip('"`') for word, following in pairwise(words) if following == "("}
    if not called:
        return
    query = "select function_name from duckdb_functions() where function_type = 'table'"
    for name in called.intersection(fetch(connection, query).to_series()):
        if not _READING_FUNCTIONS.fullmatch(name):
            raise InputError(
                f"`nightrank sql` only reads, and the function {name} is not known to be read-only."
            )


def _words(sql: str) -> list[str]:
    """Return the tokens in lower case, without comments. Text and quoted names keep their quotes."""
    encoded = sql.encode()
    tokens = duckdb.tokenize(sql)
    ends = [start for start, _ in tokens[1:]] + [len(encoded)]
    return [
        encoded[start:end].decode().strip().lower()
        for (start, kind), end in zip(tokens, ends, strict=False)
        if kind != duckdb.token_type.comment
    ]


def _first_word(words: Sequence[str]) -> str:
    """Return the first word after any EXPLAIN with its options, and after any opening brackets."""
    if words[0] == "explain":
        words = list(dropwhile(lambda word: word in ("analyze", "analyse"), words[1:]))
        if words[:1] == ["("] and ")" in words and words[1] not in _QUERY_STARTS:
            words = words[words.index(")") + 1 :]
    return next((word for word in words if word != "("), "nothing")
