"""Delta and Iceberg tables in a folder, written by their makers' libraries."""

import json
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
        lines = (self.folder / f"_delta_log/{0:020}.json").read_text().splitlines()
        [added] = [action["add"] for action in map(json.loads, lines) if "add" in action]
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
        (self.folder / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, actions)))

    def _table(self):
        from deltalake import DeltaTable

        return DeltaTable(self.folder)


class Iceberg:
    path = "lake/shop/events"

    def __init__(self, root):
        from pyiceberg.catalog.sql import SqlCatalog

        self._catalogue = SqlCatalog(
            "lake", uri=f"sqlite:///{root}/catalogue.db", warehouse=f"file://{root}/lake"
        )
        self._catalogue.create_namespace("shop")

    def append(self, frame):
        self._table = self._catalogue.create_table_if_not_exists("shop.events", frame.to_arrow().schema)
        self._table.append(frame.to_arrow())

    def compact(self):
        self._table.overwrite(self._table.scan().to_arrow())

    def delete(self, condition):
        self._table.delete(condition)
