import datetime as dt
import gzip
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import fsspec
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather

from eval_core.errors import InputError
from eval_core.readers.factor_files import is_factor_file, read_factors
from eval_core.readers.sources.paths import fingerprint
from tests.readers.workbooks import write_workbook
from tests.support.reading import load, read, write

LISTS = pl.DataFrame({"user": [1, 1, 2], "item": ["007", "7", "85123A"], "rank": [1, 2, 1]})
CSV = LISTS.write_csv().encode()


def saved(save, **settings):
    file = BytesIO()
    save(file, **settings)
    return file.getvalue()


def zipped(entries):
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


def with_stated(offset, value):
    """A zip of CSV, in whose directory the bytes at this offset of the entry say something else."""
    content = zipped({"lists.csv": CSV})
    start = content.index(b"PK\x01\x02") + offset
    return content[:start] + value + content[start + len(value) :]


def as_feather(file, **settings):
    rows = LISTS.to_arrow(compat_level=pl.CompatLevel.oldest())
    feather.write_feather(rows.set_column(1, "item", rows["item"].dictionary_encode()), file, **settings)


def as_stream(file):
    rows = LISTS.to_arrow()
    with pa.ipc.new_stream(file, rows.schema) as stream:
        stream.write_table(rows, max_chunksize=1)


FORMS = {
    "Arrow file": saved(LISTS.write_ipc),
    "Arrow stream": saved(as_stream),
    "Feather": saved(as_feather, compression="zstd", chunksize=2),
    "gzipped Arrow": gzip.compress(saved(LISTS.write_ipc)),
    "zip": zipped({"lists.csv": CSV}),
    "zip from macOS": zipped(
        {"a/": "", "a/lists.csv": CSV, "a/.DS_Store": "x", "__MACOSX/a/._lists.csv": "x"}
    ),
    "zip of gzip": zipped({"lists.csv.gz": gzip.compress(CSV)}),
    "zip of Parquet": zipped({"lists": saved(LISTS.write_parquet)}),
    "zip of Arrow": zipped({"lists": saved(LISTS.write_ipc)}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, form):
    assert read(write(tmp_path / "f[1]", FORMS[form])) == LISTS.rows()


@pytest.mark.parametrize("form", ["Feather", "zip"])
def test_partitions_queries_and_remote_files(form):
    storage = fsspec.filesystem("memory")
    storage.pipe("/forms/shop=x/f", FORMS[form])
    try:
        rows = read("memory://forms", query="select user, item, rank from source where shop = 'x' limit 2")
    finally:
        storage.rm("/forms", recursive=True)
    assert rows == LISTS.rows()[:2]


def test_a_zip_of_a_workbook(tmp_path):
    book = write_workbook(tmp_path / "book.xlsx", Lists=[LISTS.columns, *LISTS.rows()])
    assert read(write(tmp_path / "f", zipped({"book.xlsx": book.read_bytes()}))) == LISTS.rows()


def test_a_zip_of_factors(tmp_path):
    factors = saved(np.savez, user_ids=[1], user_factors=[[1]], item_ids=[5, 6], item_factors=[[2], [1]])
    path = write(tmp_path / "als.npz.zip", zipped({"als.npz": factors}))
    assert is_factor_file(path)
    assert read_factors(str(path)).item_ids.to_list() == [5, 6]


def test_a_log_of_several_forms(tmp_path):
    times = pl.Series([dt.datetime(2026, 3, 2, 0, 30)]).dt.replace_time_zone("Europe/Paris")
    write(tmp_path / "logs/1", saved(pl.DataFrame({"user": "u", "item": "007", "time": times}).write_ipc))
    write(tmp_path / "logs/2", zipped({"2.csv": "user,item,time\nu,7,2026-03-02\n"}))
    assert load(tmp_path)[1] == [("u", "007", 1), ("u", "7", 2)]


def test_zipping_a_file_does_not_change_it(tmp_path):
    assert fingerprint(str(write(tmp_path / "a", CSV))) == fingerprint(
        str(write(tmp_path / "b", FORMS["zip"]))
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"train.csv": CSV, "test.csv": CSV}), r"holds 2 files \(train.csv, test.csv\)"),
        (zipped({}), "holds no file"),
        (zipped({"a/": "", "__MACOSX/._a": "x"}), "holds no file"),
        (zipped({"lists.zip": FORMS["zip"]}), "a zip inside another archive"),
        (saved(np.savez, items=[1]), "NumPy's archive"),
        (FORMS["zip"][:-30], "cut short"),
        (with_stated(8, b"\1"), "has a password"),
        (with_stated(10, b"\x09"), "a method other than deflate"),
        (with_stated(16, b"\0\0\0\0"), "damaged"),
        (with_stated(24, b"\x10"), "damaged"),
        (FORMS["Arrow file"][:-20], "cut short"),
        (FORMS["Arrow stream"][:-20], "cut short"),
        (b"FEA1" + bytes(20) + b"FEA1", "version 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"lists: .*{message}"):
        read(write(tmp_path / "lists", content))


def test_a_zip_beyond_the_limit_is_not_unpacked(tmp_path):
    with ZipFile(tmp_path / "f", "w") as archive:
        archive.writestr("lists.csv", CSV)
        archive.getinfo("lists.csv").file_size = 21 * 10**9
    with pytest.raises(InputError, match=r"21\.0 GB, more than the limit of 20 GB"):
        read(tmp_path / "f")
