import gzip
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fsspec
import pytest
from moto.server import ThreadedMotoServer

from eval_core.errors import InputError
from eval_core.readers.sources.paths import find_files, fingerprint, matching
from eval_core.readers.tables.table import open_table
from tests.support.reading import load, log_text, read, write


def test_a_folder_holds_data_and_not_what_writers_leave(tmp_path):
    for name in ("a/part-0", "a/_SUCCESS", "a/.part-0.crc", "a/_staging/part-1", "a/k=1/part-2"):
        write(tmp_path / "_logs" / name, "x")
    assert [file.name for file in find_files("_logs", tmp_path)] == ["_logs/a/k=1/part-2", "_logs/a/part-0"]
    assert matching(f"{tmp_path}/*/?") == [f"{tmp_path}/_logs/a"]
    assert matching(f"{tmp_path}/none*") == []


def test_a_fingerprint_follows_content_alone(tmp_path):
    for name, content in {
        "a/1": b"x",
        "a/2": b"y",
        "b/3": b"y",
        "b/4": gzip.compress(b"x"),
        "c/1": b"xy",
    }.items():
        write(tmp_path / name, content)
    assert fingerprint(f"{tmp_path}/a") == fingerprint(f"{tmp_path}/b/*") != fingerprint(f"{tmp_path}/c")
    with pytest.raises(InputError, match="no such file"):
        fingerprint(f"{tmp_path}/d")


@pytest.fixture
def bucket(monkeypatch):
    """A bucket on a server on loopback, with fixed credentials and no metadata look-ups."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    storage = fsspec.filesystem("s3", endpoint_url=environment["AWS_ENDPOINT_URL"])
    storage.mkdir("shop")
    yield storage
    storage.rm("shop", recursive=True)
    storage.clear_instance_cache()
    server.stop()


def test_object_storage(bucket, tmp_path):
    bucket.pipe("shop/logs/1.csv.gz", gzip.compress(log_text(("u", "a", 1)).encode()))
    bucket.pipe("shop/logs/_SUCCESS", b"")
    assert read("s3://shop/logs/*.gz", "relevance") == [("u", "a")]
    load(tmp_path, "s3://shop/logs/")
    bucket.pipe("shop/logs/2.csv", log_text(("u", "b", 2)).encode())
    report, events = load(tmp_path, "s3://shop/logs/")
    assert (report.files_read, report.files_unchanged, len(events)) == (1, 1, 2)
    with pytest.raises(InputError, match="no such file"):
        read("s3://shop/none.csv")


def test_a_new_storage_class_is_no_change(bucket, tmp_path):
    bucket.pipe("shop/1.csv", log_text(("u", "a", 1)).encode())
    load(tmp_path, "s3://shop/")
    source = {"Bucket": "shop", "Key": "1.csv"}
    bucket.call_s3("copy_object", **source, CopySource=source, StorageClass="GLACIER")
    report, events = load(tmp_path, "s3://shop/")
    assert (report.files_read, len(events)) == (0, 1)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A web server on loopback for the folder `site`. It counts downloads, and fails while `status` is set."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            server.downloads += self.command == "GET"
            return self.send_error(server.status) if server.status else super().send_head()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site"))
    server.downloads, server.status = 0, None
    server.url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/log.csv"
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_web_file_is_read_again_when_it_changes(site, tmp_path):
    write(tmp_path / "site/log.csv", log_text(("u", "a", 1)))
    load(tmp_path, site.url)
    write(tmp_path / "site/log.csv", log_text(("u", "a", 1), ("u", "b", 2)))
    assert len(load(tmp_path, site.url)[1]) == 2
    assert b"hunter2" not in b"".join(path.read_bytes() for path in (tmp_path / "warehouse").glob("*.duckdb"))


def test_a_remote_file_is_not_downloaded_again_and_again(site, tmp_path):
    write(tmp_path / "site/log.csv", log_text(("u", "a", 1)))
    with open_table(site.url, "relevance") as table:
        assert "hunter2" not in table.name
    assert site.downloads == 1
    load(tmp_path, site.url)
    assert site.downloads == 2  # a log's hash and rows come from one download


@pytest.mark.parametrize(("status", "error"), [(503, ConnectionError), (403, InputError), (404, InputError)])
def test_only_a_passing_fault_is_worth_a_retry_and_none_shows_the_password(site, status, error):
    site.status = status
    with pytest.raises(error) as raised:
        read(site.url)
    assert "hunter2" not in str(raised.value)
