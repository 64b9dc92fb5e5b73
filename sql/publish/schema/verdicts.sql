-- The gate's decisions. results.sql explains the remarks.

create table verdicts ( -- One row is a gate's decision, as it was issued.
    verdict_id varchar, -- The time of issue and a random suffix.
    issued_at timestamp, -- When the verdict was issued, in UTC.
    date date, -- The cutoff on which the models were judged. Null if the gate stopped before it chose a date.
    model varchar, -- The candidate's name.
    baseline varchar, -- The model that it would replace.
    reference varchar, -- The pinned model that it was also compared with, if any.
    verdict varchar, -- pass, fail, inconclusive or invalid. An override does not change it.
    may_ship boolean, -- True for a pass, for inconclusive where the rules allow that, and for an override.
    override varchar, -- The reason given for shipping against the verdict, or null.
    reasons varchar[], -- The reasons for the verdict, as sentences.
    checks struct(label varchar, users bigint, margin double, candidate double, baseline double, change double, low double, high double, use varchar, change_low double, change_high double)[], -- Every check, with the deciding one first. use is 'must pass', 'must not fail' or 'shown'; change is the rise as a share of the baseline, and change_low and change_high bound it; low and high bound candidate - (1 - margin) * baseline or, for a harm, (1 + margin) * baseline - candidate.
    windows struct(date date, users bigint, candidate double, baseline double, change double, low double, high double, change_low double, change_high double)[], -- The deciding check on each window, if several were pooled.
    leaks struct(whose varchar, z double, ratio double, days struct(day bigint, pairs bigint, hits double, expected double)[])[], -- Each suspected leak, with the hits by day of the window.
    windows_needed bigint, -- About how many windows would settle an inconclusive verdict. Null if over 26.
    margin_supported double, -- The smallest margin at which an inconclusive verdict would be a pass.
    users_needed bigint, -- How many users those windows would hold, with a user counted once per window.
    model_path varchar, -- The candidate's file or function.
    model_trained_until timestamp, -- Where the candidate's training data ends, in UTC.
    model_fingerprint varchar, -- Changes with the content of the candidate's output, or with how it is read.
    model_run_id varchar, -- The run that holds the candidate's per-user values.
    baseline_path varchar, -- The baseline's file or function. Null for popular and random.
    baseline_trained_until timestamp, -- Where the baseline's training data ends, in UTC.
    baseline_fingerprint varchar, -- As model_fingerprint, for the baseline.
    baseline_run_id varchar, -- The run that holds the baseline's per-user values.
    reference_path varchar, -- The reference's file or function.
    reference_trained_until timestamp, -- Where the reference's training data ends, in UTC.
    reference_fingerprint varchar, -- As model_fingerprint, for the reference.
    reference_run_id varchar, -- The run that holds the reference's per-user values.
    data_fingerprint varchar,
    fresh_path varchar, -- The artifact that will ship, if --fresh named one.
    fresh_fingerprint varchar, -- As model_fingerprint, for that artifact.
    fresh_checks struct(name varchar, judged double, fresh double, "limit" double, passed boolean)[], -- Each check of that artifact against the model that was judged.
    mlflow_run varchar, -- The MLflow run that --mlflow-run named.
    rules varchar -- The [gate] settings, as JSON.
);
