"""A Postgres cluster of the tests' own, on 127.0.0.1."""

import glob
import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PASSWORD = "s3cret-of-the-shop"


def programs():
    """The folder of the server's programs, which Debian keeps off the path."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)  # noqa: PTH207
    return found and Path(found).parent


@contextmanager
def cluster():
    """Yield the URL of a new server, without a database's name."""
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory(prefix="postgres-") as folder:

        def run(program, *arguments):
            command = [programs() / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        run(
            "initdb",
            "-U",
            "shop",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--locale=C",
            "--no-sync",
        )
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "--wait", "-l", "log", "-o", f"{settings} -c timezone=Asia/Tokyo", "start")
        try:
            yield f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "--wait", "-m", "immediate", "stop")


class Database:
    def __init__(self, url):
        self.url = url

    def connect(self, **options):
        from adbc_driver_postgresql import dbapi

        return dbapi.connect(self.url, **options)

    def run(self, script):
        with self.connect(autocommit=True) as connection, connection.cursor() as cursor:
            cursor.executescript(script)

    def rows(self, query):
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall()

    def wait_for_blocked(self, sessions):
        """Return once so many sessions wait for a lock."""
        waiting = "select count(*) from pg_stat_activity where wait_event_type = 'Lock'"
        deadline = time.monotonic() + 30
        while self.rows(waiting) != [(sessions,)]:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def write(self, table, frame):
        with self.connect(autocommit=True) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(table, frame.to_arrow(), "create_append")
