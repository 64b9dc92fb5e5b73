"""Delta and Iceberg tables in a folder, written by their makers' libraries."""

import json
import shutil
import string
import struct

_Z85 = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"


class Delta:
    path = "lake/events"

    def __init__(self, root):
        self.folder = root / self.path

    def append(self, frame, **options):
        from deltalake import write_deltalake

        write_deltalake(self.folder, frame.to_arrow(), mode="append", **options)

    def compact(self):
        self._table().optimize.compact()

    def delete(self, condition):
        self._table().delete(condition)

    def mark_deleted(self, *rows):
        """Give the first commit's file an inline deletion vector, which the library reads but does not write."""
        [added] = [action["add"] for action in self._actions(0) if "add" in action]
        bitmap = struct.pack(
            f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows
        )
        words = struct.unpack(f">{len(bitmap) // 4}I", bitmap)
        text = "".join(_Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))
        vector = {
            "storageType": "i",
            "pathOrInlineDv": text,
            "sizeInBytes": len(bitmap),
            "cardinality": len(rows),
        }
        actions = [
            {"remove": {"path": added["path"], "dataChange": True}},
            {"add": added | {"deletionVector": vector}},
        ]
        self._commit(1, actions)

    def shallow_clone(self, root, prefix):
        """Return a table whose log names this one's files by their absolute URIs, which start with `prefix`."""
        clone = Delta(root)
        address = self.folder.as_uri().replace("file://", prefix)
        for version in range(self._table().version() + 1):
            actions = self._actions(version)
            for action in actions:
                if file := action.get("add") or action.get("remove"):
                    file["path"] = f"{address}/{file['path']}"
            clone._commit(version, actions)
        return clone

    def import_file(self, frame):
        """Make the table anew from a plain Parquet file, which always has the same name."""
        from deltalake import convert_to_deltalake

        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        frame.write_parquet(self.folder / "part-0.parquet")
        convert_to_deltalake(self.folder)

    def rewrite_files(self, change):
        """Pass each data file's Arrow table through `change`, as if another writer had made it."""
        import pyarrow.parquet as pq

        for file in self.folder.rglob("*.parquet"):
            pq.write_table(change(pq.read_table(file)), file)

    def _actions(self, version):
        return [json.loads(line) for line in self._log_file(version).read_text().splitlines()]

    def _commit(self, version, actions):
        self._log_file(version).parent.mkdir(parents=True, exist_ok=True)
        self._log_file(version).write_text("\n".join(map(json.dumps, actions)))

    def _log_file(self, version):
        return self.folder / f"_delta_log/{version:020}.json"

    def _table(self):
        from deltalake import DeltaTable

        return DeltaTable(self.folder)


class Iceberg:
    path = "lake/shop/events"

    def __init__(self, root):
        from pyiceberg.catalog.sql import SqlCatalog

        self.folder = root / self.path
        self._catalogue = SqlCatalog(
            "lake", uri=f"sqlite:///{root}/catalogue.db", warehouse=f"file://{root}/lake"
        )
        self._catalogue.create_namespace("shop")

    @property
    def metadata_file(self):
        return self._table.metadata_location.removeprefix("file://")

    def create(self, frame):
        self._table = self._catalogue.create_table_if_not_exists("shop.events", frame.to_arrow().schema)

    def append(self, frame, partition_by=()):
        self.create(frame)
        for column in partition_by:
            self._table.update_spec().add_identity(column).commit()
        self._table.append(frame.to_arrow())

    def add_file(self, name, frame):
        """Write a plain Parquet file below the table's folder, and make it one of the table's."""
        self.create(frame)
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        frame.write_parquet(file)
        self._table.add_files([f"file://{file}"])

    def import_file(self, frame):
        """Replace the table's rows with a plain Parquet file, which always has the same name."""
        self.create(frame)
        if self._table.current_snapshot():
            self._table.delete()
        self.add_file("data/part-0.parquet", frame)

    def drop(self):
        self._catalogue.drop_table("shop.events")

    def compact(self):
        self._table.overwrite(self._table.scan().to_arrow())

    def delete(self, condition):
        self._table.delete(condition)
