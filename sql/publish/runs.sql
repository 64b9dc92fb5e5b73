-- A date's newest nightly run is its current one, unless a later run is damaged.
update runs set
    outdated = run_id in (select unnest($outdated::varchar[])),
    is_current = run_id in (
        select arg_max(run_id, revision)
        from (
            select run_id, date, revision from runs where kind = 'nightly'
            union all
            select 'damaged', unnest($damaged_dates::date[]), unnest($damaged_revisions::integer[])
        )
        group by date
    )
