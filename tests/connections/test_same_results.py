"""Online Retail gives the same results from every kind of source."""

import polars as pl
from polars.testing import assert_frame_equal

from tests.support.lakes import Delta, Iceberg
from tests.support.project import Folder

SETTINGS = """
timezone = "Europe/London"
[relevance]
thresholds = [1, 5, 20]
[evaluation]
seen = "keep"
[log]
columns = { value = "Quantity" }
where = "Quantity > 0"
"""
QUERY = """select * from invoices where "InvoiceDate" >= {start} and "InvoiceDate" < {end}"""


def test_csv_postgres_delta_and_iceberg_agree(tmp_path, public_data, database):
    log = public_data / "online-retail/onlineretail.csv.gz"
    text = dict.fromkeys(("InvoiceNo", "StockCode"), pl.String)
    rows = pl.read_csv(log, schema_overrides=text, try_parse_dates=True)
    database.write("invoices", rows)
    database.run('create index on invoices ("InvoiceDate")')
    for kind in (Delta, Iceberg):
        kind(tmp_path).append(rows)
    sources = {
        "csv": f'path = "{log}"',
        "postgres": f"path = \"${{SHOP}}\"\nquery = '{QUERY}'\nfrom = 2010-12-01",
        "delta": f'path = "../{Delta.path}"',
        "iceberg": f'path = "../{Iceberg.path}"',
    }
    results = {}
    for name, source in sources.items():
        (tmp_path / name).mkdir()
        project = Folder(tmp_path / name).configure(SETTINGS + source)
        assert not project.run("2011-11-01").faults
        results[name] = project.sql(
            "select model, candidates, segment, metric, value from metrics union all "
            "select model, name, null, null, count from data_quality order by all"
        )
        assert_frame_equal(results[name], results["csv"], abs_tol=1e-12, rel_tol=0)
