-- The results in metrics.duckdb. The remark on a line becomes the COMMENT of its table or column.
-- A column without one takes that of its name in metrics, or else the first one given.
-- A new table is filled from the file of its name in each current run, and needs no code.
-- A new column of metrics goes in metric_revisions too.

create table headline ( -- One row is a date and model: the main metric over the full catalogue and all users.
    date date, -- The cutoff. History is before it, and the window starts on it.
    model varchar, -- The model's name in the configuration, or a baseline such as popular.
    metric varchar, -- The first metric of the configuration.
    value double, -- The mean over users.
    ci_low double, -- The low end of the 95% interval.
    ci_high double, -- The high end of the 95% interval.
    lift double, -- The value over popular's, less 1: 0.25 is 25% better. Null where popular scores 0.
    users bigint, -- The users scored: those with a relevant item in the window.
    provisional boolean, -- True if the window was incomplete, so that the value may still change.
    definition varchar, -- A fingerprint of the settings that change what the value means. Compare only equal ones.
    run_id varchar -- The run that measured it; see runs.
);

create table metrics ( -- One row is the current value of a metric for a date, model, candidates and segment.
    date date, -- The cutoff. History is before it, and the window starts on it.
    model varchar, -- The model's name in the configuration, or a baseline such as popular.
    candidates varchar, -- What relevant items competed with: full for the catalogue, shown for the task rerank, or a sample such as uniform:100.
    segment varchar, -- all, a group of users such as activity=cold, or of relevant items such as popularity=tail.
    metric varchar, -- Its name, with any options and its cutoff, such as ndcg@10.
    value double, -- The mean over users; where items tie, the expectation over their orders.
    ci_low double, -- The low end of the 95% interval. Null for one user, and for coverage and gini.
    ci_high double, -- The high end of the 95% interval.
    worst double, -- The value if every tie went badly. For a list among sampled candidates, the least the model could get.
    best double, -- The value if every tie went well. For a list among sampled candidates, the most the model could get.
    users bigint, -- The users behind the value.
    requests bigint, -- The requests behind the value. For the task user, each user is one.
    provisional boolean, -- True if the window was incomplete, so that the value may still change.
    definition varchar, -- A fingerprint of the settings that change what the value means. Compare only equal ones.
    run_id varchar -- The run that measured it; see runs.
);

create table metric_revisions ( -- One row is as in metrics, for every run: superseded ones and those of gates too.
    date date,
    model varchar,
    candidates varchar,
    segment varchar,
    metric varchar,
    value double,
    ci_low double,
    ci_high double,
    worst double,
    best double,
    users bigint,
    requests bigint,
    provisional boolean,
    definition varchar,
    run_id varchar,
    revision integer, -- The number of the run among those of its date, from 1.
    is_current boolean -- True for the run that metrics shows for this date.
);

create table ndcg_by_k ( -- One row is a model's NDCG at one cutoff, over the full catalogue and all users.
    date date,
    model varchar,
    k integer, -- The cutoff. A scorer's rows end where it stopped ranking.
    value double,
    ci_low double,
    ci_high double,
    run_id varchar
);

create table comparisons ( -- One row is the paired difference between two models, for a date, candidates and metric.
    date date,
    model varchar,
    versus varchar, -- The model that it is compared with. Each pair appears once.
    candidates varchar,
    metric varchar,
    difference double, -- The mean over users of model's value less versus's.
    ci_low double, -- The low end of the 95% interval. For lists among sampled candidates, that of worst.
    ci_high double, -- The high end of the 95% interval. For lists among sampled candidates, that of best.
    worst double, -- For lists among sampled candidates, the least that the difference could be. Else the difference.
    best double, -- For lists among sampled candidates, the most that the difference could be. Else the difference.
    p_value double, -- Of a two-sided paired t test, Holm-adjusted over the pairs of this date, candidates and metric.
    winner varchar, -- The better model if p_value is under 0.05, and else null.
    reversed boolean, -- True if these candidates put the two in the opposite order to the full catalogue.
    users bigint,
    run_id varchar
);

create table segment_comparisons ( -- One row is as in comparisons, for the main metric within one segment.
    date date,
    model varchar,
    versus varchar,
    candidates varchar,
    segment varchar,
    metric varchar,
    difference double,
    ci_low double,
    ci_high double,
    p_value double, -- Of a two-sided paired t test, Holm-adjusted over the pairs of this date and segment.
    winner varchar,
    users bigint,
    run_id varchar
);

create table item_metrics ( -- One row is an item's share in a model's main metric. Past 5,000 items, the least weighty are one row.
    date date,
    model varchar,
    item_id varchar, -- The item's id, as text, or (other) for all that have no row of their own.
    title varchar, -- Its title, from [items].
    listed double, -- The requests that have it in their top k. A tie across the cutoff counts in part.
    relevant double, -- The requests to which it is relevant.
    hits double, -- The requests of which both is true.
    contribution double, -- What its placements earn of the main metric. A model's rows add up to its value.
    run_id varchar
);

create table list_overlaps ( -- One row is how alike the top k of two models are, or of one model on two dates.
    date date,
    model varchar,
    versus varchar, -- The other model, or the same one if previous_date is set.
    previous_date date, -- The earlier date whose lists are compared. Null for two models.
    k integer, -- The cutoff.
    shared double, -- The mean share of a list's items that the other list holds too.
    rbo double, -- The mean extrapolated rank-biased overlap at p = 0.9, in which the first positions count most.
    lists bigint, -- The pairs of lists behind it, from a sample of up to about 20,000 requests.
    run_id varchar
);

create table leaks ( -- One row is the search for a step in a model's hits, as training on the window's first days leaves.
    date date,
    model varchar,
    suspected boolean, -- True if the step is too large to be chance, and the model is no recipe.
    z double, -- The largest step, in standard errors. Null where no boundary has enough relevant items on both sides.
    ratio double, -- Hits per expected hit before that boundary, over the same after it.
    boundary integer, -- How many days of the window lie before it.
    days struct(day bigint, pairs bigint, hits double, expected double)[], -- The evidence by day of the window, from 0.
    message varchar, -- The finding in words, if the step is too large to be chance.
    run_id varchar
);

create table changes ( -- One row splits a metric's change since the model's previous date, by one way of grouping users.
    date date,
    previous_date date, -- The model's latest earlier date with the same definition.
    model varchar,
    metric varchar, -- The main metric, over the full catalogue.
    dimension varchar, -- How users are grouped: activity, or a column of the attribute file.
    change double, -- The value on the date less that on the previous one: mix plus within.
    mix double, -- The part that comes from segments growing or shrinking.
    within double -- The part that comes from segments' own values changing.
);

create table exposure ( -- One row is a model's estimated reward per request from the impressions, or a difference of two.
    date date,
    model varchar,
    versus varchar, -- Null for the model's own estimate. Else the row is model's reward less this one's.
    k integer, -- How many of the model's items a request would show.
    value double, -- The reward per request. Null where the log cannot support an estimate.
    low double, -- The low end of the 95% interval, or without a value the lower bound.
    high double, -- The high end of the 95% interval, or without a value the upper bound.
    support double, -- The share of the lists' attention that falls on items which the log could show.
    effective_size double, -- How many equally weighted rewards the estimate is worth.
    requests bigint, -- The requests in the window.
    advice varchar, -- Without a value: why, and what logging would mend that.
    curve_low double, -- The least that value is under position curves from flat to p^-1.5. Null if the curve is known.
    curve_high double, -- The most that it is under those curves.
    curve varchar, -- Where the position curve comes from: default, declared or measured. Null in old runs.
    curve_fault varchar, -- What is wrong with the declared curve, or with the shuffled requests.
    curve_advice varchar, -- Under the default curve: how much shuffled traffic would measure the real one.
    run_id varchar
);

create table position_curves ( -- One row is how often a position is looked at, as shuffled requests show it.
    date date,
    position integer, -- From 1.
    value double, -- Its reward over that of position 1, in the shuffled requests of the 28 days that end with the window.
    ci_low double,
    ci_high double,
    assumed double, -- The same under the declared curve, or else the default. exposure.curve says which was used.
    requests bigint, -- The shuffled requests.
    run_id varchar
);

create table stages ( -- One row is what one source of a two-stage model finds, and what a ranker could make of that.
    date date,
    model varchar,
    source varchar, -- One of the model's sources, (all) for their pool, or (other) for what it ranks and no source has.
    recall double, -- The share of the relevant items that the source has within depth.
    unique_recall double, -- The share that no other source has. Null for (all).
    ceiling double, -- The metric of a list of just those items, best first.
    ceiling_without double, -- The pool's ceiling without this source. Null for (all).
    metric varchar, -- The main metric.
    value double, -- The model's own value. Ranking loses the pool's ceiling less this.
    ideal double, -- The ceiling of all relevant items, which is 1 for ndcg. Retrieval loses this less the pool's ceiling.
    depth integer, -- How many of each source's first items count.
    users bigint,
    run_id varchar
);

create table data_quality ( -- One row is a count of rows or users that were kept, dropped, merged, unserved or unknown.
    date date,
    model varchar, -- Null for a count that concerns every model.
    name varchar, -- What is counted, such as rows_without_user.
    count bigint, -- How many.
    out_of bigint, -- The whole that the count is a part of, if there is one.
    meaning varchar, -- What is counted, in words that follow the number.
    run_id varchar
);

-- Views of the newest date's per-user rows. `nightrank sql` and open_results reach every date.

create table user_values ( -- One row is a user's values for a model and candidates, with a further column per metric.
    date date,
    model varchar,
    candidates varchar,
    user_id varchar, -- The user's id, as text.
    request_id varchar -- The request, where the task has several for a user. Else null.
);

create table user_metrics ( -- One row is a user's value of a metric: a view of user_values with a row per metric.
    date date,
    model varchar,
    candidates varchar,
    user_id varchar,
    metric varchar,
    value double, -- The user's value; where items tie, the expectation over their orders.
    request_id varchar
);

create table relevance ( -- One row is a relevant item of a user.
    date date,
    user_id varchar,
    item_id varchar, -- The item's id, as text.
    grade double, -- How relevant the item is. Always above 0.
    request_id varchar
);
