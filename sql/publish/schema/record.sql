-- How the results came to be. results.sql explains the remarks.

create table runs ( -- One row is a run: an evaluation of one date.
    run_id varchar, -- The date and the revision, such as 2026-03-01.2.
    date date,
    revision integer,
    kind varchar, -- nightly, or gate for one that a gate made for its own use.
    is_current boolean,
    outdated boolean, -- True if `forget` has erased events that it rests on. The next run of its date restates it.
    window_start timestamp, -- The cutoff, in UTC.
    window_end timestamp, -- The first moment past the window, in UTC.
    complete boolean, -- Whether the window had ended and the log held all of it.
    incomplete_because varchar, -- Why it was not complete.
    definition varchar,
    main_metric varchar, -- The metric of headline.
    data_fingerprint varchar, -- Changes with the definition, the catalogue, or any event before the window's end.
    settings_fingerprint varchar, -- Changes with the metrics or their code, candidates, segments, items, impressions or version of nightrank.
    models struct(name varchar, kind varchar, path varchar, content varchar, fingerprint varchar, trained_until timestamp, refused varchar)[], -- Each model's file, hashes, training cutoff in UTC, and why it was refused if it was.
    task varchar, -- What a request is: user, next_item, related_items or rerank. Null in old runs, which are user.
    log_version varchar, -- The version or snapshot of each Delta or Iceberg table of the log. Else null.
    configuration varchar, -- The settings that differ from the defaults, as JSON.
    versions varchar, -- Of nightrank and the libraries that compute.
    timings struct(step varchar, seconds double)[], -- Seconds by step.
    started_at timestamp, -- In UTC.
    finished_at timestamp, -- In UTC.
    format_version integer -- The format of the run's folder.
);

create table publication ( -- One row: when this file was built, and from what.
    published_at timestamp, -- In UTC.
    format_version integer, -- The format of the warehouse.
    record_fingerprint varchar, -- Changes whenever the runs or verdicts that this file was built from do.
    per_user_fingerprint varchar, -- Changes whenever the rows of user_metrics or relevance do.
    schema_fingerprint varchar -- Changes whenever the tables or their columns do.
);
