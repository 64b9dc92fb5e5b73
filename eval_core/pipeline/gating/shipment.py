"""The artifact that will ship: the file that --fresh names, or what --write-fresh trains."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

from eval_core.common.files import replacing
from eval_core.engine.models import Model
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.gate.decision import Decision
from eval_core.gate.freshness import with_fresh_checks
from eval_core.pipeline.gating.fresh import compare_fresh, find_fresh, key_of, train_fresh
from eval_core.pipeline.gating.gate_options import GateOptions, absolute
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.log_origin import LogOrigin
from eval_core.readers.sources.paths import fingerprint

_STAGED = "fresh"  # in the gate's folder


class Shipment:
    """Finds what faults it can before any scoring, and checks the artifact after it."""

    def __init__(
        self, project: Project, options: GateOptions, candidate: Model, window: Window, folder: Path
    ) -> None:
        self._options = options
        self._staged = folder / _STAGED
        # A retry starts in a new folder.
        self._origin = LogOrigin(project, window, Path(mkdtemp(dir=folder)))
        self._given = None
        if options.fresh is not None:
            self._given = find_fresh(options.fresh, candidate, project.configuration, window)
        # Trained here, so that the model that is scored is the one that is compared with.
        self.judged = candidate.trained(self._origin)
        key_of(self.judged, project.configuration.task)
        self._check_suffix(self.judged)

    def check(self, decision: Decision, verdict: Verdict) -> Decision:
        """Return the decision with the checks of `[gate.fresh]`, which are noted on `verdict`."""
        origin = self._origin
        if self._given:
            fresh = self._given
            verdict.fresh = Judged(fresh.name, fresh.label, fingerprint=fresh.fingerprint)
        elif self._options.override or (verdict.rules and decision.may_ship(verdict.rules)):
            fresh = train_fresh(origin, self.judged)
            self._check_suffix(fresh)
            target = absolute(str(self._options.write_fresh))
            verdict.fresh = Judged(fresh.name, target, fingerprint=fingerprint(str(fresh.declared.artifact)))
        else:
            return decision
        verdict.fresh_checks = compare_fresh(origin.project, self.judged, fresh, origin.window, origin.folder)
        if fresh.declared.artifact:
            fresh.declared.artifact.replace(self._staged)
        return with_fresh_checks(decision, verdict.fresh_checks)

    def _check_suffix(self, trained: Model) -> None:
        target = self._options.write_fresh
        artifact = trained.declared.artifact
        if target is not None and artifact and Path(target).suffix != artifact.suffix:
            raise InputError(
                f"The model of the recipe '{trained.label}' is saved as {artifact.suffix}, and --write-fresh names "
                f"{target}. Give a name that ends in {artifact.suffix}."
            )


def write_fresh(folder: Path, target: str | Path) -> None:
    """Put the artifact that was trained and checked at `target`, whole or not at all."""
    with replacing(Path(absolute(target))) as draft:
        shutil.copyfile(folder / _STAGED, draft)
