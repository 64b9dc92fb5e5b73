"""The `[gate]` table of the configuration."""

from typing import Any

from pydantic import Field, field_validator

from eval_core.common.settings import Section


class Guard(Section):
    """A metric, over one segment, on which a candidate may lose no more than a margin."""

    metric: str
    segment: str = "all"
    margin: float | None = Field(default=None, ge=0, lt=1)  # None: that of [gate]


class FreshRules(Section):
    """How far the artifact that will ship may differ from the one that was judged."""

    min_served: float = Field(default=0.95, ge=0, le=1)  # of the active users whom the judged one serves
    min_length: float = Field(default=0.9, ge=0, le=1)  # of the judged lists' mean length
    max_unknown: float = Field(default=0.1, ge=0, le=1)  # the rise in the share of items that the log lacks
    min_overlap: float = Field(default=0.1, ge=0, le=1)  # of a user's first items, the share in both
    min_personal: float = Field(default=0.1, ge=0, le=1)  # of the overlap that shuffling users would destroy
    max_mismatched: float = Field(default=0.05, ge=0, le=1)  # the users who seem to have another's list


class GateRules(Section):
    """What a candidate must show before it may ship. Margins and gains are shares of the baseline's value.

    >>> GateRules.model_validate({"guards": ["recall@20"]}).guards
    (Guard(metric='recall@20', segment='all', margin=None),)
    """

    metric: str = "ndcg@10"
    margin: float = Field(default=0.02, ge=0, lt=1)
    windows: int = Field(default=1, ge=1, le=1000)  # pooled; they end with the date's, and do not overlap
    min_users: int = Field(default=200, ge=2)
    min_served: float = Field(default=0.99, ge=0, le=1)  # of as many users as the baseline serves
    max_gain: float = Field(default=0.5, gt=0)  # anything larger is taken for a leak
    # The share of relevant pairs that may have been ineligible when their user chose them.
    max_against_eligibility: float = Field(default=0.05, ge=0, le=1)
    find_leaks: bool = True  # off for a model that honestly follows interests which last for days
    ship_inconclusive: bool = False
    reference: str | None = None  # a pinned model, so that small accepted losses cannot add up
    guards: tuple[Guard, ...] = ()
    fresh: FreshRules = Field(default_factory=FreshRules)

    @field_validator("guards", mode="before")
    @classmethod
    def _expand_names(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            raise ValueError('the value must be a list, such as ["recall@20"].')
        return [{"metric": guard} if isinstance(guard, str) else guard for guard in given]

    def margin_of(self, guard: Guard) -> float:
        return self.margin if guard.margin is None else guard.margin
