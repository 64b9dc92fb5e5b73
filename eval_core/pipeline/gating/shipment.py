"""The artifact that will ship: the file that --fresh names, or what --write-fresh trains."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

from eval_core.common.files import replacing
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.gate.decision import Decision
from eval_core.gate.freshness import with_fresh_checks
from eval_core.pipeline.gating.fresh import compare_fresh, find_fresh, key_of, train_fresh
from eval_core.pipeline.gating.request import Request, absolute
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.preparation import with_training
from eval_core.pipeline.scoring.sources import Source
from eval_core.readers.sources.files import fingerprint

_STAGED = "fresh"  # in the gate's folder


class Shipment:
    """Finds what faults it can before any scoring, and checks the artifact after it."""

    def __init__(
        self, project: Project, request: Request, candidate: Source, window: Window, folder: Path
    ) -> None:
        self._project, self._request, self._window = project, request, window
        # A retry starts in a folder of its own.
        self._folder, self._staged = Path(mkdtemp(dir=folder)), folder / _STAGED
        self._given = (
            None
            if request.fresh is None
            else find_fresh(request.fresh, candidate, project.configuration, window)
        )
        # Trained here, so that the model that is scored is the one that is compared with.
        self.judged = with_training(candidate, project, self._folder)
        key_of(self.judged, project.configuration.task)
        self._check_suffix(self.judged)

    def check(self, decision: Decision, verdict: Verdict) -> Decision:
        """Return the decision with the checks of `[gate.fresh]`, which are noted on `verdict`."""
        if fresh := self._given:
            verdict.fresh = Judged(fresh.name, fresh.path, fingerprint=fresh.fingerprint)
        elif self._request.override or (verdict.rules and decision.may_ship(verdict.rules)):
            fresh = train_fresh(self._project, self.judged, self._folder)
            self._check_suffix(fresh)
            target = absolute(str(self._request.write_fresh))
            verdict.fresh = Judged(fresh.name, target, fingerprint=fingerprint(str(fresh.artifact)))
        else:
            return decision
        verdict.fresh_checks = compare_fresh(self._project, self.judged, fresh, self._window, self._folder)
        if fresh.artifact:
            fresh.artifact.replace(self._staged)
        return with_fresh_checks(decision, verdict.fresh_checks)

    def _check_suffix(self, trained: Source) -> None:
        target = self._request.write_fresh
        if target is not None and trained.artifact and Path(target).suffix != trained.artifact.suffix:
            raise InputError(
                f"What the recipe '{trained.path}' returns is saved as {trained.artifact.suffix}. "
                f"Give --write-fresh a name that ends so, not {target}."
            )


def write_fresh(folder: Path, target: str | Path) -> None:
    """Put the artifact that was trained and checked at `target`, whole or not at all."""
    with replacing(Path(absolute(target))) as draft:
        shutil.copyfile(folder / _STAGED, draft)
