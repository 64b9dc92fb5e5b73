"""The origin of a `Split`, which keeps what it has cut from one call to the next."""

import datetime as dt
from abc import abstractmethod
from collections.abc import Collection, Sequence

from eval_core.api.options import Options
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import Model, Needs
from eval_core.engine.origin import Origin, needs_of
from eval_core.engine.scoring import Plan
from eval_core.readers.inputs import Inputs


class KeptOrigin(Origin):
    """A user's own tables, or a configuration's log."""

    inputs: Inputs
    defaults: Options
    usual_baselines: tuple[str, ...]
    possible_baselines: tuple[str, ...]
    has_catalogue: bool  # whether one was given, and not made of the items that happen to be known
    model_names: Collection[str] = ()  # of the models that it knows
    incomplete_because: str | None = None
    _split: CodedSplit | None = None
    _held = Needs()

    @property
    def date(self) -> dt.date | None:
        """The cutoff, if the split comes from a log."""
        return None

    def split(self, needs: Needs = Needs()) -> CodedSplit:  # noqa: B008  It cannot change.
        """Return the split. It is cut again only if it lacks something that is needed."""
        wanted = self._held | needs | Needs(frozenset(self.usual_baselines))
        if self._split is None or not self._held.covers(wanted):
            self._split = self._cut(wanted)
            self._held = wanted
        return self._split

    def split_for(self, models: Sequence[Model], plan: Plan) -> CodedSplit:
        return self.split(needs_of(models, plan))

    def known_model(self, name: str) -> Model:
        """Return one of `model_names`."""
        raise KeyError(name)

    def usual_fallback(self, name: str) -> Model | None:
        """Return the fallback of one of `model_names`."""
        raise KeyError(name)

    @abstractmethod
    def _cut(self, needs: Needs) -> CodedSplit:
        """Return a new split that meets these needs."""
