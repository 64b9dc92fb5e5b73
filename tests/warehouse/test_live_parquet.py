"""A dashboard's query gets a whole version of a table, whenever the file is replaced."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import polars as pl
import pytest
from pyarrow import parquet

from eval_core.warehouse.live_parquet import replace_live, wipe_earlier_versions

SUMS = "select count(name), sum(version), sum(i) from '{}'"


def written(folder, version, rows):
    query = f"""
        select {version} as version, i + {version} as i, 'v{version}-' || i % 7 as name, [{{'on': i % 2 = 0}}] as nested
        from range({rows}) as numbers(i)
    """
    options = "compression uncompressed, row_group_size 2048"
    duckdb.execute(f"copy ({query}) to '{folder}/{version}.parquet' ({options})")
    return folder / f"{version}.parquet"


def with_footer_of(earlier, file):
    """Return the file as it looks to a reader that took its footer from an earlier version."""
    footer = earlier[-8 - int.from_bytes(earlier[-8:-4], "little") :]
    (mixed := file.with_name("mixed.parquet")).write_bytes(file.read_bytes() + footer)
    return mixed


def replace_after(seconds, new, target):
    time.sleep(seconds)
    replace_live(new, target)


def test_any_reader_gets_the_new_rows_and_the_previous_footer_the_old(tmp_path):
    chance, target = random.Random(0), written(tmp_path, 0, 3000)  # as an earlier release left it
    largest = 0
    for version in range(1, 25):
        before, old_rows = target.read_bytes(), pl.read_parquet(target)
        new = written(tmp_path, version, chance.choice([0, 1, 3000, 5000, 40_000]))
        replace_live(new, target)
        rows, largest = pl.read_parquet(new), max(largest, new.stat().st_size)
        assert pl.read_parquet(target).equals(rows)
        assert parquet.read_table(target).equals(parquet.read_table(new))
        assert pl.DataFrame(duckdb.sql(f"from '{target}' where i = 900")).equals(rows.filter(i=900))
        assert pl.DataFrame(duckdb.sql(f"from '{with_footer_of(before, target)}'")).equals(old_rows)
        assert target.stat().st_size < 5 * largest + 100_000


def test_concurrent_queries_get_whole_versions(tmp_path):
    versions = [written(tmp_path, version, 3000 + 500 * version) for version in range(3)]
    whole = {duckdb.execute(SUMS.format(file)).fetchall()[0] for file in versions}
    replace_live(versions[0], target := tmp_path / "table.parquet")

    seen, pauses = set(), random.Random(0)
    with closing(duckdb.connect()) as pooled, ThreadPoolExecutor(1) as writer:
        for turn in range(100):
            swap = writer.submit(replace_after, pauses.random() / 200, versions[turn % 3], target)
            while not swap.done():
                seen.add(pooled.execute(SUMS.format(target)).fetchall()[0])
            swap.result()
    assert seen == whole


def test_wiping_leaves_no_earlier_byte_and_a_late_reader_gets_an_error(tmp_path):
    replace_live(written(tmp_path, 1, 3000), target := tmp_path / "table.parquet")
    before = target.read_bytes()
    replace_live(new := written(tmp_path, 2, 3000), target)
    assert b"v1-" in target.read_bytes()
    wipe_earlier_versions(target)
    assert b"v1-" not in target.read_bytes()
    assert pl.read_parquet(target).equals(pl.read_parquet(new))
    with pytest.raises(duckdb.Error):
        duckdb.execute(SUMS.format(with_footer_of(before, target))).fetchall()


@pytest.mark.parametrize("content", [b"", b"damaged", b"PAR1" + b"\xff" * 100])
def test_a_damaged_file_is_replaced_and_an_unchanged_one_is_not(tmp_path, content):
    (target := tmp_path / "table.parquet").write_bytes(content)
    replace_live(new := written(tmp_path, 1, 10), target)
    assert pl.read_parquet(target).equals(pl.read_parquet(new))
    inode = target.stat().st_ino
    replace_live(new, target)
    assert target.stat().st_ino == inode
