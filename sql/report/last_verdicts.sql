-- The newest verdict on each candidate and baseline of these dates, unless the candidate has changed since.
select date, model, baseline, verdict, may_ship
from verdicts join (select date, unnest(models) as scored from runs where is_current) using (date)
where list_contains($dates, date)
    and scored.name = model and coalesce(scored.fingerprint = model_fingerprint, true)
qualify row_number() over (partition by date, model, baseline order by issued_at desc, verdict_id desc) = 1
order by model, baseline
