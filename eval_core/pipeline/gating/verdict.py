"""A verdict, with everything that it was issued on."""

import datetime as dt
import json
import secrets
from dataclasses import asdict, dataclass, field
from typing import Any

from eval_core.configuration.gate_rules import GateRules
from eval_core.engine.models import Model
from eval_core.events.calendar import Window, utc_now
from eval_core.gate.checks import CheckResult
from eval_core.gate.decision import Decision, Outcome
from eval_core.gate.freshness import FreshCheck
from eval_core.pipeline.gating.gate_options import BASELINE, CANDIDATE, REFERENCE

_EXIT_STATUS = {"invalid": 2, "fail": 3, "inconclusive": 4}
_FIGURES = ("users", "candidate", "baseline", "change", "change_low", "change_high", "low", "high")


@dataclass
class Judged:
    """A model in one role. The gate fills in what it learns, so an invalid verdict says how far it got."""

    name: str
    path: str | None = None
    trained_until: dt.datetime | None = None
    fingerprint: str | None = None
    run_id: str | None = None

    def note(self, model: Model, window: Window) -> None:
        """Fill in which output it is. A baseline knows all the history."""
        self.trained_until = window.start
        if model.declaration:
            self.path = model.declaration.path
            self.trained_until = model.declaration.trained_until
            self.fingerprint = model.fingerprint


@dataclass(repr=False)
class Verdict:
    """Whether a candidate may replace a baseline, and why. It is true only if the candidate may ship."""

    model: Judged  # the candidate
    baseline: Judged  # the model that it would replace
    decision: Decision = field(default_factory=lambda: Decision("invalid", ()))  # has each check's figures
    rules: GateRules | None = None  # None if the configuration could not be read
    reference: Judged | None = None  # the pinned model of [gate], if there is one
    date: dt.date | None = None  # the cutoff of the newest window
    data_fingerprint: str | None = None  # a hash of that window's split
    fresh: Judged | None = None  # the artifact that will ship, if one was checked
    fresh_checks: tuple[FreshCheck, ...] = ()  # how that artifact compares with the judged one
    override: str | None = None  # the reason for shipping anyway, if it made the difference
    mlflow_run: str | None = None  # the training run that it is about
    notes: list[str] = field(default_factory=list)  # worth knowing, and without bearing on the verdict
    output_faults: list[str] = field(default_factory=list)  # outputs of [publish] that failed
    issued_at: dt.datetime = field(default_factory=utc_now)  # in UTC
    _suffix: str = field(default_factory=lambda: secrets.token_hex(4))

    @classmethod
    def invalid(cls, candidate: str, baseline: str, cause: str) -> "Verdict":
        """Return the verdict on a fault that comes before the gate can start, such as a bad configuration."""
        return cls(Judged(candidate), Judged(baseline), Decision("invalid", (cause,)))

    @property
    def id(self) -> str:
        """Its `verdict_id` in the table `verdicts`."""
        return f"{self.issued_at:%Y%m%dT%H%M%S%f}-{self._suffix}"

    @property
    def by_role(self) -> dict[str, Judged]:
        """The models that are compared."""
        roles = {CANDIDATE: self.model, BASELINE: self.baseline, REFERENCE: self.reference}
        return {role: judged for role, judged in roles.items() if judged}

    @property
    def verdict(self) -> Outcome:
        """One of "pass", "fail", "inconclusive" and "invalid"."""
        return self.decision.verdict

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why, in sentences."""
        return self.decision.reasons

    @property
    def may_ship(self) -> bool:
        """Whether the candidate may ship: after a pass, an override, or under `ship_inconclusive`."""
        return self.override is not None or (self.rules is not None and self.decision.may_ship(self.rules))

    @property
    def exit_status(self) -> int:
        """What `nightrank gate` exits with: 0 if it may ship, 2 invalid, 3 failed, 4 inconclusive."""
        if not self.may_ship:
            return _EXIT_STATUS[self.verdict]
        return _EXIT_STATUS["invalid"] if self.output_faults else 0

    @property
    def headline(self) -> str:
        """The first line that `nightrank gate` prints."""
        when = f" on {self.date}" if self.date else ""
        if self.date and self.rules and self.rules.windows > 1:
            when = f" over {self.rules.windows} windows to {self.date}"
        are_namesakes = self.model.name == self.baseline.name
        names = [
            f"{judged.name} ({judged.path})" if judged.path and are_namesakes else judged.name
            for judged in (self.model, self.baseline)
        ]
        outcome = "It may ship" if self.may_ship else "Do not ship it"
        return f"{self.verdict.upper()}: {' against '.join(names)}{when}. {outcome}."

    @property
    def remarks(self) -> list[str]:
        """The override, and each model's training cutoff: fresher data alone can win a comparison."""
        overridden = [f"Overridden: {self.override}"] if self.override else []
        return [*overridden, *self._training_cutoffs, *self.notes]

    @property
    def _training_cutoffs(self) -> list[str]:
        cutoffs = {
            role: f"{judged.trained_until:%Y-%m-%d %H:%M} UTC"
            for role, judged in self.by_role.items()
            if judged.trained_until
        }
        if not cutoffs:
            return []
        opening = "For the newest window, the" if self.rules and self.rules.windows > 1 else "The"
        if len(cutoffs) > 1 and len(set(cutoffs.values())) == 1:
            return [f"{opening} models were trained until {cutoffs[CANDIDATE]}."]
        first, *others = cutoffs
        later_clauses = "".join(f", and the {role} until {cutoffs[role]}" for role in others)
        return [f"{opening} {first} was trained until {cutoffs[first]}{later_clauses}."]

    def row(self) -> dict[str, Any]:
        """Return its row of the `verdicts` table."""
        decision = self.decision
        return {
            "verdict": self.verdict,
            "may_ship": self.may_ship,
            "override": self.override,
            "reasons": list(self.reasons),
            "date": self.date,
            **_columns_of("model", self.model),
            **_columns_of("baseline", self.baseline),
            **_columns_of("reference", self.reference),
            "checks": [_figures(check, "label", "margin", "use") for check in decision.checks],
            "windows": [{"date": date} | _figures(check) for date, check in decision.windows.items()],
            "leaks": [
                {"whose": whose, "z": leak.z, "ratio": leak.ratio, "days": list(map(asdict, leak.days))}
                for whose, leak in decision.leaks.items()
            ],
            "windows_needed": decision.windows_needed,
            "margin_supported": decision.margin_supported,
            "users_needed": self._users_needed,
            "data_fingerprint": self.data_fingerprint,
            "fresh_path": self.fresh and self.fresh.path,
            "fresh_fingerprint": self.fresh and self.fresh.fingerprint,
            "fresh_checks": [asdict(check) for check in self.fresh_checks],
            "rules": self.rules and self.rules.model_dump_json(),
            "mlflow_run": self.mlflow_run,
            "verdict_id": self.id,
            "issued_at": self.issued_at,
        }

    @property
    def _users_needed(self) -> int | None:
        windows = self.decision.windows_needed
        if not self.rules or not windows:
            return None
        return self.decision.checks[0].users * windows // self.rules.windows

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints. Dates and times are ISO text."""
        row = self.row() | {"rules": self.rules and self.rules.model_dump()}
        return dict(json.loads(json.dumps(row, default=lambda moment: moment.isoformat())))

    def __bool__(self) -> bool:
        return self.may_ship

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.reasons, *self.remarks])


def _figures(check: CheckResult, *more: str) -> dict[str, Any]:
    return {name: getattr(check, name) for name in (*more, *_FIGURES)}


def _columns_of(role: str, judged: Judged | None) -> dict[str, Any]:
    facts = asdict(judged or Judged(""))
    name = facts.pop("name") or None
    return {role: name} | {f"{role}_{fact}": value for fact, value in facts.items()}
