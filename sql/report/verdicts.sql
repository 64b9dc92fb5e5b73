-- The newest verdicts, up to a date if one is given.
-- The reasons of a verdict that was invalid before any check are left out: they may quote a user's id from an input.
select
    verdict_id, issued_at, date, model, baseline, verdict, may_ship, override, checks,
    model_trained_until, baseline_trained_until,
    case when verdict != 'invalid' or len(checks) > 0 then reasons end as reasons,
    count(*) over () as total
from verdicts
where coalesce(coalesce(date, issued_at::date) <= $date::date, true)
order by issued_at desc, verdict_id desc
limit 10
