"""Which model is best, on what evidence, how sure that is, and what to do next."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from eval_core.gate.phrasing import DECLARE_CURVE
from eval_core.gate.power import windows_to_separate
from eval_core.results.gaps import Gap, both_ways
from eval_core.results.named_metrics import is_lower_better
from eval_core.results.phrases import listed, with_others
from eval_core.stats.exposure import REWARD
from eval_core.stats.intervals import ROUNDING

GapByPair = Mapping[tuple[str, str], Gap]  # by model and versus


@dataclass(frozen=True)
class Answer:
    """Which model is best, and how sure that is. `str` gives the answer in sentences.

    Attributes:
        title: The conclusion, such as "als is best".
        model: The name of the best model, which may be a baseline. None if leaks or conflicting evidence leave none.
        is_sure: Whether that model clearly beats every other, and no model is suspected of a leak.
        gap: The best model's `Gap` to its closest rival, on the evidence that decides between the two.
        details: Further sentences.
        next_step: What would settle an unclear answer.
        windows_needed: About how many windows a backtest would need to settle it, if one could.
        order: The models and baselines, best first. Any that are suspected of a leak come last.
        leads: The `Gap` from the first model of `order` to each rival that is not suspected of a leak.
    """

    title: str
    model: str | None = None
    is_sure: bool = False
    gap: Gap | None = None
    cites_gap: bool = False  # the title rests on `gap`, which then follows it
    details: tuple[str, ...] = ()
    next_step: str | None = None
    windows_needed: int | None = None
    order: tuple[str, ...] = ()
    leads: tuple[Gap, ...] = ()

    @property
    def headline(self) -> str:
        """The first sentence: the title, with the gap that it rests on."""
        return f"{self.title}: {self.gap}." if self.cites_gap else f"{self.title}."

    def about(self, scope: str) -> "Answer":
        """Return the answer with a title that says which dates it rests on."""
        return replace(self, title=f"{self.title} ({scope})")

    def with_details(self, *details: str) -> "Answer":
        """Return the answer with these sentences added."""
        return replace(self, details=(*self.details, *details))

    def __str__(self) -> str:
        return " ".join(filter(None, (self.headline, *self.details, self.next_step)))


def find_answer(
    logged_order: Sequence[str],
    gaps: Sequence[Gap],
    leaks: Mapping[str, str],
    baselines: Collection[str] = (),
    windows: float = 1,
) -> Answer:
    """Name the best of the models in `logged_order`, which is best first by the logged metric.

    Between two models, a clear gap in reward decides, and otherwise the metric does, unless the reward
    disputes it. `leaks` has the message on each model that is suspected of a leak. Such a model is left out.
    `windows` is how many the gaps pool.
    """
    suspects = [model for model in logged_order if model in leaks]
    deciding = _deciding_gaps(gaps)
    trusted = _best_first([model for model in logged_order if model not in leaks], deciding)
    leak_details = (with_others(leaks[suspects[0]], suspects[1:]),) if suspects else ()
    if not trusted:
        return Answer("Every model is suspected of a leak", details=leak_details, order=tuple(suspects))

    best, *rivals = trusted
    leads = [deciding[best, rival] for rival in rivals]
    disputing = _disputing_rewards(best, gaps, deciding)
    answer = _by_leads(best, leads)
    if suspects:
        title = f"No model can be called best while {listed(suspects, most=None)} may have seen the window"
        answer = Answer(title, best, gap=answer.gap, details=leak_details)
    elif all(model in baselines for model in trusted):
        title = f"Only the baselines were scored, and {best} leads"
        step = "That is the bar to clear. Add a model under [models] in nightrank.toml."
        answer = Answer(title, best, answer.is_sure, answer.gap, next_step=step)
    elif disputing:
        reward = min(disputing.values(), key=_closeness)
        answer = _disputed_answer(deciding[best, reward.versus], reward, windows)
    elif best in baselines:
        to_best_model = min((gap for gap in leads if gap.versus not in baselines), key=_closeness)
        answer = Answer(f"No model beats {best}", best, answer.is_sure, to_best_model, cites_gap=True)
    elif answer.gap and not answer.is_sure:
        unclear = [gap.versus for gap in leads if gap.winner != best]
        doubt = f"Its lead over {listed(unclear, most=None)} may be noise."
        answer = _with_next_step(answer.with_details(doubt), answer.gap, windows)

    if not suspects and best != logged_order[0]:
        metric = next(gap.evidence for gap in gaps if gap.evidence != REWARD)
        answer = answer.with_details(
            f"{logged_order[0]} has the best {metric}, but the reward counts for more: a log favours whichever "
            "model was served."
        )
    counted_leads = tuple(disputing.get(gap.versus, gap) for gap in leads)
    return replace(answer, order=(*trusted, *suspects), leads=counted_leads)


def _by_leads(best: str, leads: Sequence[Gap]) -> Answer:
    """Return the answer that follows from a model's lead over each rival."""
    if not leads:
        return Answer(f"Only {best} was scored", best)
    unclear = [gap for gap in leads if gap.winner != best]
    title = f"{best} leads, but not clearly" if unclear else f"{best} is best"
    closest = min(unclear or leads, key=_closeness)
    return Answer(title, best, is_sure=not unclear, gap=closest, cites_gap=True)


def _deciding_gaps(gaps: Sequence[Gap]) -> GapByPair:
    """Return the gap that decides between each two models: a clear one in reward, or else the logged one."""
    logged = [gap for gap in gaps if gap.evidence != REWARD]
    clear_rewards = [gap for gap in gaps if gap.evidence == REWARD and gap.winner]
    return {(gap.model, gap.versus): gap for gap in both_ways([*logged, *clear_rewards])}


def _best_first(models: Sequence[str], deciding: GapByPair) -> list[str]:
    """Return the models in their given order, except that none precedes one that clearly earns more reward."""
    remaining = list(models)
    order = []
    while remaining:
        order.append(_best(remaining, deciding))
        remaining.remove(order[-1])
    return order


def _best(models: Sequence[str], deciding: GapByPair) -> str:
    """Return the first of the models that none of the others clearly beats on reward."""
    earning_less = {
        gap.versus
        for gap in deciding.values()
        if gap.evidence == REWARD and gap.winner == gap.model and gap.model in models
    }
    # Pooled over different windows, each may earn less than another.
    return next((model for model in models if model not in earning_less), models[0])


def _disputing_rewards(best: str, gaps: Sequence[Gap], deciding: GapByPair) -> dict[str, Gap]:
    """Return, by rival, each undecided gap in reward that disputes a lead of `best` on the logged metric."""
    disputing = {}
    for reward in both_ways(gap for gap in gaps if gap.evidence == REWARD and not gap.winner):
        logged = deciding.get((best, reward.versus))
        if reward.model != best or not logged:
            continue
        points_the_other_way = logged.difference > ROUNDING and reward.difference < -ROUNDING
        if reward.rests_on_curve or points_the_other_way:
            disputing[reward.versus] = reward
    return disputing


def _disputed_answer(logged: Gap, reward: Gap, windows: float) -> Answer:
    """Return the answer where the evidence on the two leading models conflicts."""
    title = f"Neither {logged.model} nor {logged.versus} can be called best"
    if reward.difference <= 0:
        reward = reward.reversed()
    if reward.rests_on_curve:
        details = (
            f"Under the default position curve, the reward favours {reward.model}: {reward}.",
            f"Under another curve it favours {reward.versus}.",
        )
        return Answer(title, gap=reward, details=details, next_step=DECLARE_CURVE)
    details = (
        f"The log favours {logged.model}: {logged}.",
        f"The reward favours {reward.model}, though that may be noise: {reward}.",
    )
    return _with_next_step(Answer(title, gap=reward, details=details), reward, windows)


def _closeness(gap: Gap) -> float:
    """Return a key that puts the strongest rival first."""
    ratio = gap.versus_value / max(gap.value, ROUNDING)
    return ratio if is_lower_better(gap.evidence) else -ratio


def _with_next_step(answer: Answer, gap: Gap, windows: float) -> Answer:
    """Return the answer with what would settle its unclear gap."""
    if gap.low is None or gap.high is None:
        return replace(
            answer, next_step="Only one user was scored, which is too few to tell. Lengthen the window."
        )
    reach_of_one_window = (gap.high - gap.low) / 2 * windows**0.5
    needed = windows_to_separate(gap.difference, reach_of_one_window)
    step = (
        f"A backtest of about {needed} windows would show whether {gap.model} beats {gap.versus}. "
        "It takes more if the gap is smaller than it looks."
    )
    if not needed:
        step = (
            f"{gap.model} and {gap.versus} are too close for a backtest to separate. "
            "Choose by cost, or by a live test."
        )
    return replace(answer, next_step=step, windows_needed=needed)
