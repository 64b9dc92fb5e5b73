"""Find the source that a path names, and the files that it has there."""

import glob
from fnmatch import fnmatchcase
from pathlib import Path

from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.readers.sources.databases import Database
from eval_core.readers.sources.file import File, hash_of
from eval_core.readers.sources.file_system import FileSystem, normal_path
from eval_core.readers.sources.remote import is_file_system, is_remote
from eval_core.readers.sources.source import BY_SCHEME, Source
from eval_core.readers.sources.variables import expand, shown_name


def source_of(path: str, root: Path = Path(), query: str | None = None) -> Source:
    """Return the source that reads a path. A URL that no source or file system claims is a database's."""
    expanded = expand(path)
    if not is_remote(expanded):
        return FileSystem(path, root, query)
    scheme = expanded.partition("://")[0]
    source_class = BY_SCHEME.get(scheme) or (FileSystem if is_file_system(scheme) else Database)
    return source_class(path, root, query)


def matching(pattern: str, root: Path = Path()) -> list[str]:
    """Return the files and folders that a path, a glob or a URL names, in order. There may be none."""
    return source_of(pattern, root).matches()


def find_files(pattern: str, root: Path = Path(), query: str | None = None) -> list[File]:
    """Return the files that hold the rows at a path. There may be none."""
    return source_of(pattern, root, query).files()


def require_files(pattern: str, root: Path = Path(), query: str | None = None) -> list[File]:
    if files := find_files(pattern, root, query):
        return files
    raise no_files(pattern)


def no_files(pattern: str) -> InputError:
    return InputError(f"{redact(pattern)}: no such file, or no data file in it. Check the path.")


def covers(pattern: str, name: str, *, exactly: bool = True) -> bool:
    """Return whether a pattern would name a file if that were there: as a glob, as a folder, or else `exactly`."""
    expanded = normal_path(expand(pattern))
    name = shown_name(normal_path(name), pattern)
    # A file's name may keep all of the pattern's variables, some, or none.
    spellings = {redact(normal_path(pattern)), shown_name(expanded, pattern), redact(expanded)}
    if name in spellings:
        return exactly
    globs = [form for text in spellings for form in (text.replace("**/", "*"), glob.escape(text))]
    return expanded == "." or any(fnmatchcase(name, form) or fnmatchcase(name, f"{form}/*") for form in globs)


def fingerprint(path: str, query: str | None = None) -> str:
    """Return a hash of what a file, glob, folder or URL holds, whatever the names and times of its files."""
    return hash_of(*sorted(file.content() for file in require_files(path, query=query)))
