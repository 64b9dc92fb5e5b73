-- The team's A/B tests beside the offline results. results.sql explains the remarks.

create table experiments ( -- One row is the result of an A/B test on one KPI, as [experiments] gave it.
    experiment varchar, -- The test's name.
    control varchar, -- The model that was served to the control group.
    treatment varchar, -- The model that was served to the treatment group.
    kpi varchar, -- What the test measured.
    start timestamp, -- When the test began, in UTC.
    lift double, -- The treatment's change over the control, as a share: 0.03 is 3%.
    ci_low double, -- The low end of the lift's interval.
    ci_high double, -- The high end of the lift's interval. The test is decisive if the interval excludes 0.
    date date, -- The newest date whose window is complete, ended before the test began, and has both models. Null if there is none.
    run_id varchar, -- That date's run.
    wanted_date date -- The newest date whose window ended before the test began, whether or not it has a run.
);

create table experiment_differences ( -- One row is the offline difference between the models of an A/B test, on one metric.
    experiment varchar,
    control varchar,
    treatment varchar,
    kpi varchar,
    metric varchar, -- A metric without sampling, or the estimated reward per request.
    difference double, -- The treatment's value minus the control's, on the date in experiments.
    change double -- The difference as a share of the control's value. Null if that value is 0.
);

create table experiment_agreement ( -- One row says how well an offline metric has predicted a KPI of the A/B tests.
    kpi varchar,
    metric varchar, -- A metric without sampling, or the estimated reward per request.
    experiments bigint, -- The decisive tests that have an offline difference on this metric.
    agreed bigint, -- How many of those tests have a difference with the same sign as the lift.
    ci_low double, -- The low end of Wilson's 95% interval for agreed / experiments.
    ci_high double, -- The high end of that interval.
    tau double, -- Kendall's tau-b between offline changes and lifts, over all tests, decisive or not.
    p_value double, -- The chance that coin flips would agree at least as often, Holm-adjusted over all the rows.
    is_predictive boolean -- True if p_value is under 0.05.
);
