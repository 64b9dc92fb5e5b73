"""What the gate is asked, and which outputs that names."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from pydantic import ValidationError

from eval_core.common.dates import as_date
from eval_core.configuration import Configuration, ModelSettings
from eval_core.configuration.gate_rules import GateRules
from eval_core.configuration.reading import describe
from eval_core.errors import InputError, suggestion
from eval_core.readers.sources.remote import is_remote

CANDIDATE, BASELINE, REFERENCE = "candidate", "baseline", "reference"
_NOT_INHERITED = {
    "path",
    "scorer",
    "recipe",
    "params",
    "retrain",
    "timeout",
    "trained_until",
    "since",
    "until",
}


@dataclass(frozen=True)
class Entry:
    name: str  # no two entries share one
    settings: ModelSettings | None  # None for a built-in baseline


@dataclass(frozen=True)
class GateOptions:
    """The options of `nightrank gate`, which docs/gate.md describes."""

    candidate: str
    baseline: str
    _: KW_ONLY
    date: dt.date | str | None = None
    path: str | Path | None = None
    trained_until: dt.date | str | None = None
    fresh: str | Path | None = None
    override: str | None = None
    windows: int | None = None  # None: as in `[gate]`
    margin: float | None = None
    mlflow_run: str | None = None
    write_fresh: str | Path | None = None
    max_gain: float | None = None

    @property
    def checks_fresh(self) -> bool:
        """Whether there is an artifact to ship beside the judged one."""
        return self.fresh is not None or self.write_fresh is not None

    def cutoff(self) -> dt.date | None:
        return None if self.date is None else as_date(self.date)

    def rules(self, configured: GateRules) -> GateRules:
        """Return the rules of `[gate]`, with those that these options set in their place."""
        options = {"windows": self.windows, "margin": self.margin, "max_gain": self.max_gain}
        given = {key: value for key, value in options.items() if value is not None}
        try:
            return GateRules.model_validate(configured.model_dump() | given)
        except ValidationError as error:
            fault = describe(error.errors()[0])
            raise InputError(f"--{fault.replace('max_gain', 'max-gain', 1)}") from None

    def entries(self, configuration: Configuration) -> dict[str, Entry]:
        """Return the models to compare, by role."""
        self._check_options()
        entries = {BASELINE: configured_entry(self.baseline, configuration)}
        if self.path is None:
            entries[CANDIDATE] = configured_entry(self.candidate, configuration)
        else:
            entries[CANDIDATE] = self._from_path(self.path, configuration, entries[BASELINE])
        entries = with_reference(entries, configuration)
        self._check_fresh(entries[CANDIDATE])
        return entries

    def _check_fresh(self, candidate: Entry) -> None:
        if self.fresh is not None and not candidate.settings:
            raise InputError(
                f"--fresh is compared with the candidate's output, and the built-in '{candidate.name}' has none. "
                "Leave --fresh out."
            )
        if self.write_fresh is None:
            return
        if self.fresh is not None:
            raise InputError("--write-fresh trains the artifact that --fresh would name. Give one of them.")
        if not (candidate.settings and candidate.settings.recipe):
            raise InputError(
                f"--write-fresh needs a model with a `recipe`, and '{self.candidate}' has none. "
                "Name its newest file with --fresh."
            )
        if is_remote(str(self.write_fresh)) or Path(absolute(self.write_fresh)).is_dir():
            raise InputError("--write-fresh needs the name of a local file, such as serving.npz.")

    def _check_options(self) -> None:
        if self.override is not None and not self.override.strip():
            raise InputError("--override needs a reason, which is recorded with the verdict.")
        if self.path is None and self.trained_until is not None:
            raise InputError("--trained-until describes the file of --path. Give both, or neither.")
        if self.path is None and self.candidate == self.baseline:
            raise InputError(
                f"'{self.candidate}' cannot be its own baseline. Name another model, or its new output with --path."
            )

    def _from_path(self, path: str | Path, configuration: Configuration, baseline: Entry) -> Entry:
        """Read a file like the configured model of its name. Without one, take the baseline's fallback."""
        location = absolute(path)
        if self.trained_until is None and "{date}" not in location and "{trained}" not in location:
            raise InputError(
                f"{path}: nothing says where its training data ends, so a leak could not be ruled out. "
                "Add --trained-until YYYY-MM-DD."
            )
        if namesake := configuration.models.get(self.candidate):
            given = namesake.model_dump(exclude=_NOT_INHERITED, exclude_defaults=True)
        else:
            given = {"fallback": baseline.settings and baseline.settings.fallback}
        if self.trained_until is not None:
            given["trained_until"] = self.trained_until
        try:
            settings = ModelSettings.model_validate(given | {"path": location})
        except ValidationError as error:
            raise InputError(f"{path}: {describe(error.errors()[0])}") from None
        name = self.candidate
        while name in configuration.model_names:
            name += " (candidate)"
        return Entry(name, settings)


def absolute(path: str | Path) -> str:
    """Resolve a path of the command line, which is relative to the working directory."""
    return str(path) if is_remote(str(path)) else str(Path(path).expanduser().absolute())


def configured_entry(name: str, configuration: Configuration) -> Entry:
    if name not in configuration.model_names:
        known = suggestion(name, configuration.model_names)
        raise InputError(
            f"{configuration.file.name} has no model '{name}'. {known} To judge a file, name it with --path."
        )
    return Entry(name, configuration.models.get(name))


def with_reference(compared: Mapping[str, Entry], configuration: Configuration) -> dict[str, Entry]:
    """Return the entries by role, with any pinned model. Raise if one cannot be gated."""
    entries = dict(compared)
    reference = configuration.gate.reference
    if reference and reference not in (entry.name for entry in entries.values()):
        entries[REFERENCE] = configured_entry(reference, configuration)
    for role, entry in entries.items():
        if entry.settings and entry.settings.candidates:
            raise InputError(
                f"The {role} '{entry.name}' scores candidate sets only, and the gate compares rankings of "
                "the full catalogue. Give it top-k lists, factors or a scoring function."
            )
    return entries
