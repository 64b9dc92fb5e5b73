-- The newest verdicts, up to a date if one is given.
-- One that is invalid before any check may hold an input's error, and that may quote a user's id. Its reasons stay out.
select
    verdict_id, issued_at, date, model, baseline, verdict, may_ship, override, checks,
    model_trained_until, baseline_trained_until,
    case when verdict != 'invalid' or len(checks) > 0 then reasons end as reasons,
    count(*) over () as total
from verdicts
where coalesce(coalesce(date, issued_at::date) <= $date::date, true)
order by issued_at desc, verdict_id desc
limit 10
