"""What an analyst would write in DuckDB, straight on Parquet. It checks nothing, and ignores ties."""

import duckdb

from benchmarks.harness import WORKSPACE

FRAMES = "paths"

_HITS_FROM_RANKS = "SELECT user_id, grade, rank FROM recs JOIN truth USING (user_id, item_id)"
_HITS_FROM_SCORES = """
    SELECT user_id, grade, rank
    FROM (SELECT *, row_number() OVER (PARTITION BY user_id ORDER BY score DESC) AS rank FROM recs)
    JOIN truth USING (user_id, item_id)
"""
_QUERY = """
    WITH hits AS (
        SELECT *, row_number() OVER (PARTITION BY user_id ORDER BY rank) AS nth FROM ({hits})
    ), best_first AS (
        SELECT user_id, grade, row_number() OVER (PARTITION BY user_id ORDER BY grade DESC) AS rank FROM truth
    ), ideal AS (
        SELECT user_id, count(*) AS relevant, {ideal} FROM best_first GROUP BY user_id
    ), found AS (
        SELECT user_id, {found} FROM hits GROUP BY user_id
    )
    SELECT {means} FROM ideal LEFT JOIN found USING (user_id)
"""
_IDEAL = "sum(CASE WHEN rank <= {k} THEN grade / log2(rank + 1) END) AS idcg_{k}"
_FOUND = """
    sum(CASE WHEN rank <= {k} THEN grade / log2(rank + 1) END) AS dcg_{k},
    sum(CASE WHEN rank <= {k} THEN nth / rank END) AS precisions_{k},
    max(CASE WHEN rank <= {k} THEN 1 / rank END) AS reciprocal_{k},
    count(CASE WHEN rank <= {k} THEN 1 END) AS hits_{k}
"""
_MEANS = """
    sum(dcg_{k} / idcg_{k}) / count(*) AS "ndcg@{k}",
    sum(precisions_{k} / relevant) / count(*) AS "map@{k}",
    sum(reciprocal_{k}) / count(*) AS "mrr@{k}",
    sum(hits_{k} / {k}) / count(*) AS "precision@{k}",
    sum(hits_{k} / relevant) / count(*) AS "recall@{k}"
"""


def means(recs: str, truth: str, cutoffs: list[int]) -> dict[str, float]:
    def at_each_cutoff(columns: str) -> str:
        return ", ".join(columns.format(k=k) for k in cutoffs)

    settings = {"temp_directory": str(WORKSPACE / "spill"), "autoinstall_known_extensions": False}
    with duckdb.connect(config=settings) as connection:
        connection.read_parquet(truth).create_view("truth")
        lists = connection.read_parquet(recs).create_view("recs")
        query = _QUERY.format(
            hits=_HITS_FROM_RANKS if "rank" in lists.columns else _HITS_FROM_SCORES,
            ideal=at_each_cutoff(_IDEAL),
            found=at_each_cutoff(_FOUND),
            means=at_each_cutoff(_MEANS),
        )
        result = connection.sql(query)
        return dict(zip(result.columns, result.fetchall()[0], strict=True))
