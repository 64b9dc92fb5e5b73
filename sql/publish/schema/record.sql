-- How the results came to be. results.sql explains the remarks.

create table runs ( -- One row is a run: an evaluation of one date.
    run_id varchar, -- The date and the revision, such as 2026-03-01.2.
    date date,
    revision integer,
    kind varchar, -- nightly, or gate for a run that the gate made for its own use.
    is_current boolean,
    outdated boolean, -- True if `forget` has erased events that the run used. The next run of its date replaces it.
    window_start timestamp, -- The cutoff, in UTC.
    window_end timestamp, -- The first moment past the window, in UTC.
    complete boolean, -- Whether the window had ended and the log held all of it.
    incomplete_because varchar, -- Why the window was not complete.
    definition varchar,
    main_metric varchar, -- The metric that the table headline shows.
    data_fingerprint varchar, -- Changes with the definition, the catalogue, or any event before the window's end.
    settings_fingerprint varchar, -- Changes with the metrics or their code, candidates, segments, items, impressions or version of nightrank.
    models struct(name varchar, kind varchar, path varchar, content varchar, fingerprint varchar, trained_until timestamp, refused varchar)[], -- Each model's file, hashes, training cutoff in UTC, and why it was refused if it was.
    task varchar, -- What a request is: user, next_item, related_items or rerank. Null in runs of early releases, whose task was user.
    log_version varchar, -- The version or snapshot of each Delta or Iceberg table of the log. Null for any other log.
    configuration varchar, -- The settings that differ from the defaults, as JSON.
    versions varchar, -- The versions of nightrank and of the libraries that compute the results.
    timings struct(step varchar, seconds double)[], -- Seconds by step.
    started_at timestamp, -- When the run started, in UTC.
    finished_at timestamp, -- When the run finished, in UTC.
    format_version integer -- The format of the run's folder.
);

create table publication ( -- One row: when this file was built, and from what.
    published_at timestamp, -- When this file was built, in UTC.
    format_version integer, -- The format of the warehouse.
    record_fingerprint varchar, -- Changes whenever the runs or verdicts that this file was built from do.
    per_user_fingerprint varchar, -- Changes whenever the rows of user_metrics or relevance do.
    schema_fingerprint varchar -- Changes whenever the tables or their columns do.
);
