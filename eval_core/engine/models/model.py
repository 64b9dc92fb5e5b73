"""What every kind of model has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from eval_core.common.digests import digest
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models.bound import BoundModel
from eval_core.engine.models.declaration import Declaration
from eval_core.errors import InputError
from eval_core.ranking.patterns import ListPattern
from eval_core.tasks import Task
from eval_core.tasks.baselines import RESERVED

if TYPE_CHECKING:
    from eval_core.engine.origin import Origin

FolderFor = Callable[[int], Path | None]  # where so many rows of lists are to be kept, or None for memory


@dataclass(frozen=True)
class Needs:
    """What a split must hold for some models to rank it."""

    baselines: frozenset[str] = frozenset()
    contexts: bool = False  # each request's latest events
    curve: bool = False  # the position curve, for the reward estimate

    @classmethod
    def of(cls, models: Iterable["Model"]) -> "Needs":
        """Return all that these models and their fallbacks need."""
        needs = cls()
        for model in with_fallbacks(models):
            needs |= model.needs
        return needs

    def covers(self, other: "Needs") -> bool:
        """Return whether a split that meets these needs meets the others too."""
        missing = other.baselines - self.baselines - set(RESERVED)  # Those two can rank any split.
        return not missing and (self.contexts or not other.contexts) and (self.curve or not other.curve)

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            self.baselines | other.baselines, self.contexts or other.contexts, self.curve or other.curve
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(ABC):
    """A model as it was given, before it meets a split."""

    label: str  # what messages call it
    fallback: "Model | None" = None  # serves the requests that it does not
    candidates: str | None = None  # its lists order given candidates only, which have this name
    sampled: bool = True  # whether it gets sampled results
    is_recipe: bool = False  # it is trained on the history alone
    declaration: Declaration | None = None  # if a configuration names it
    # Equal for copies that differ only in their fallback, so that such a model is trained and read once.
    identity: Hashable = field(default_factory=object)

    @abstractmethod
    def bind(self, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
        """Check the model against a split, without its fallback. Raise `InputError` if it does not fit."""

    def trained(self, origin: "Origin") -> "Model":
        """Return what a recipe makes of the history, and any other model as it is."""
        return self

    def reviewed(self, bound: BoundModel, pattern: ListPattern, counts: Mapping[str, int]) -> BoundModel:
        """Return `bound` if its results stand, or what to score in its place. Raise if scoring showed a fault."""
        return bound

    def key(self, task: Task) -> str:
        """Return what the model gives a list for: "user", "request" or "seed"."""
        return "user" if "user" in task.keys else "seed"

    @property
    def declared(self) -> Declaration:
        """The declaration of a model that a configuration names."""
        assert self.declaration
        return self.declaration

    @property
    def name(self) -> str:
        """What the configuration calls it, or else its label."""
        return self.declaration.name if self.declaration else self.label

    @property
    def needs(self) -> Needs:
        return Needs()

    @property
    def runs_code(self) -> bool:
        """Whether its results can change while its fingerprint does not."""
        return self.is_recipe

    @property
    def could_leak(self) -> bool:
        """Whether it may have been made from events after the cutoff."""
        return not self.is_recipe

    @property
    def chain(self) -> list["Model"]:
        """The model, and then each model that it falls back on."""
        return [self, *(self.fallback.chain if self.fallback else ())]

    @property
    def is_repeatable(self) -> bool:
        """Whether scoring the model again would give the results that are stored under its fingerprint."""
        return not any(link.runs_code for link in self.chain)

    @property
    def fingerprint(self) -> str | None:
        """A hash of a declared model's output, settings and fallback."""
        if not self.declaration:
            return None
        further: list[object] = []
        if self.fallback and self.fallback.fingerprint:
            further.append(self.fallback.fingerprint)
        if self.is_recipe:
            further.append(self.declaration.trained_until)
        return digest(self.declaration.content, self.declaration.scoring_settings, *further)

    def check_unchanged(self) -> None:
        """Raise if its file, or a fallback's, is no longer the one that was fingerprinted."""
        for link in self.chain:
            if link.declaration:
                link.declaration.check_unchanged()

    def trained_by(self, recipe: "Model") -> Self:
        """Return this model in the place of the recipe that made it."""
        kept = {
            shared.name: getattr(recipe, shared.name) for shared in fields(Model) if shared.name != "label"
        }
        return replace(self, **kept)


@dataclass(frozen=True, kw_only=True, eq=False)
class Untrained(Model):
    """A recipe, which becomes a model of another kind when it is trained."""

    is_recipe: bool = True

    @abstractmethod
    def trained(self, origin: "Origin") -> Model:
        """Return the model that it makes of the origin's history."""

    def bind(self, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
        raise InputError(f"The recipe '{self.label}' returned a recipe. Return the model that it trains.")


def with_fallbacks(models: Iterable[Model]) -> list[Model]:
    return [link for model in models for link in model.chain]
