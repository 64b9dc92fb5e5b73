"""The models that are to be scored together, and those of them that were refused."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from eval_core.engine.models import Model
from eval_core.errors import InputError


@dataclass
class Entrants:
    """The models to score. A broken model is set aside with its cause, and the others go on."""

    models: dict[str, Model] = field(default_factory=dict)
    baselines: tuple[str, ...] = ()  # are scored beside them, unless a model has the name
    needed: Literal["all", "one", "none"] = "one"  # how many models must be accepted for the work to go on
    refusals: dict[str, str] = field(default_factory=dict)

    def accepted(self) -> dict[str, Model]:
        """Return the models that are not refused, or raise if they are too few."""
        accepted = {name: model for name, model in self.models.items() if name not in self.refusals}
        are_too_few = self.needed == "all" or (self.needed == "one" and not accepted)
        if self.refusals and are_too_few:
            raise InputError(describe_refusals(self.refusals))
        return accepted

    @property
    def names(self) -> set[str]:
        """The names of all the models, refused or not."""
        return self.models.keys() | self.refusals.keys()

    def refuse(self, name: str, error: InputError) -> None:
        self.refusals.setdefault(name, str(error))

    @contextmanager
    def refusing(self, name: str) -> Iterator[None]:
        """Refuse the model if the block finds its input at fault."""
        try:
            yield
        except InputError as error:
            self.refuse(name, error)


class StrictEntrants(Entrants):
    """A broken model raises its error at once, as a Python call should."""

    def refuse(self, name: str, error: InputError) -> None:
        raise error


def describe_refusals(refusals: Mapping[str, str]) -> str:
    return "\n".join(f"The model '{name}' is refused. {cause}" for name, cause in refusals.items())
