"""The version of a warehouse's format. Run folders of every earlier format are read as they are."""

from pathlib import Path

from eval_core.common.files import replacing
from eval_core.errors import InputError

FORMAT_VERSION = 3


def check_format(warehouse: Path) -> None:
    """Raise if a newer nightrank has written the warehouse."""
    file = warehouse / "format"
    if not file.is_file():
        return
    version = file.read_text(errors="replace").strip()
    if not version.isdecimal():
        raise InputError(
            f"{file} should hold a version number, but does not. Delete it, and the next run writes it again."
        )
    refuse_newer(warehouse, int(version))


def refuse_newer(place: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{place} has format {version}, and this nightrank reads up to {FORMAT_VERSION}. Upgrade nightrank."
        )


def record_format(warehouse: Path) -> None:
    with replacing(warehouse / "format") as draft:
        draft.write_text(f"{FORMAT_VERSION}\n")
