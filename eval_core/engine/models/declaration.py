"""What a configuration says of a model, and which output that names on one date."""

import datetime as dt
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from eval_core.errors import InputError
from eval_core.readers.file_options import FileOptions
from eval_core.readers.sources.paths import fingerprint

if TYPE_CHECKING:
    from eval_core.configuration import ModelSettings

DeclaredKind = Literal["lists", "candidates", "factors", "function", "recipe"]
# Settings that decide when and how a model is looked at, and not what it scores.
_NOT_SCORING = {"path", "trained_until", "since", "until", "sources", "source_depth"}


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    kind: DeclaredKind
    settings: "ModelSettings"
    path: str  # as the configuration spells it, dates filled in; for code, its name
    location: str  # the same, absolute; for code, the folder that it is imported from
    trained_until: dt.datetime
    content: str  # a hash of the output; for code, of its module, which says nothing of what that imports
    params: dict[str, Any] = field(default_factory=dict, repr=False)  # a recipe's, with variables filled in
    artifact: Path | None = None  # the file that a recipe has trained

    @property
    def is_file(self) -> bool:
        return self.settings.path is not None

    @property
    def scoring_settings(self) -> dict[str, Any]:
        """The settings that change what it scores. Another value of a variable may train another model."""
        as_called = self.settings.model_copy(update={"params": self.params})
        return as_called.model_dump(exclude=_NOT_SCORING, exclude_defaults=True)

    @property
    def id_options(self) -> FileOptions:
        """How to read the lists that its code returns."""
        return FileOptions(missing_ids=self.settings.missing_ids)

    def check_unchanged(self) -> None:
        if self.is_file and fingerprint(self.location, self.settings.query) != self.content:
            raise InputError(f"{self.path} changed while it was scored. Run again once it is complete.")
