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
    lift double, -- The gain over the baseline popular, as a share: 0.25 is 25% better. Null where popular scores 0.
    users bigint, -- The users scored: those with a relevant item in the window.
    provisional boolean, -- True if the window was incomplete, so that the value may still change.
    definition varchar, -- A fingerprint of the settings that change what the value means. Compare values only where it is the same.
    run_id varchar -- The run that measured it; see runs.
);

create table metrics ( -- One row is the current value of a metric for a date, model, candidates and segment.
    date date, -- The cutoff. History is before it, and the window starts on it.
    model varchar, -- The model's name in the configuration, or a baseline such as popular.
    candidates varchar, -- What relevant items competed with: full for the catalogue, shown for the task rerank, or a sample such as uniform:100.
    segment varchar, -- all, a group of users such as activity=cold, or a group of relevant items such as popularity=tail.
    metric varchar, -- The metric's name, with any options and its cutoff, such as ndcg@10.
    value double, -- The mean over users; where items tie, the expectation over their orders.
    ci_low double, -- The low end of the 95% interval. Null if only one user was scored, and for coverage and gini.
    ci_high double, -- The high end of the 95% interval.
    worst double, -- The value if every tie went badly. For a list among sampled candidates, the least the model could get.
    best double, -- The value if every tie went well. For a list among sampled candidates, the most the model could get.
    users bigint, -- The number of users behind the value.
    requests bigint, -- The number of requests behind the value. For the task user, each user is one request.
    provisional boolean, -- True if the window was incomplete, so that the value may still change.
    definition varchar, -- A fingerprint of the settings that change what the value means. Compare values only where it is the same.
    run_id varchar -- The run that measured it; see runs.
);

create table metric_revisions ( -- One row is a metric's value in any run, including superseded runs and those of the gate.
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
    difference double, -- The value of model minus that of versus, averaged over users.
    ci_low double, -- The low end of the 95% interval. For lists among sampled candidates, it is the low end for worst.
    ci_high double, -- The high end of the 95% interval. For lists among sampled candidates, it is the high end for best.
    worst double, -- For lists among sampled candidates, the least that the difference could be. Otherwise equal to difference.
    best double, -- For lists among sampled candidates, the most that the difference could be. Otherwise equal to difference.
    p_value double, -- From a two-sided paired t test, Holm-adjusted over the pairs of this date, candidates and metric.
    winner varchar, -- The better model if p_value is under 0.05, and otherwise null.
    reversed boolean, -- True if these candidates put the two models in the opposite order to the full catalogue.
    users bigint,
    run_id varchar
);

create table segment_comparisons ( -- One row is the paired difference between two models on the main metric, within one segment.
    date date,
    model varchar,
    versus varchar,
    candidates varchar,
    segment varchar,
    metric varchar,
    difference double,
    ci_low double,
    ci_high double,
    p_value double, -- From a two-sided paired t test, Holm-adjusted over the pairs of this date and segment.
    winner varchar,
    users bigint,
    run_id varchar
);

create table item_metrics ( -- One row is an item's share in a model's main metric. Beyond 5,000 items, the least important share one row.
    date date,
    model varchar,
    item_id varchar, -- The item's id, as text, or (other) for all that have no row of their own.
    title varchar, -- The item's title, from [items].
    listed double, -- The number of requests that have the item in their top k. A tie across the cutoff counts in part.
    relevant double, -- The number of requests to which the item is relevant.
    hits double, -- The number of requests in which the item is both listed and relevant.
    contribution double, -- The part of the main metric that the item earns. A model's rows add up to its value.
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
    lists bigint, -- The number of pairs of lists compared, from a sample of up to about 20,000 requests.
    run_id varchar
);

create table leaks ( -- One row is the search for a leak in one model: a step in its hit rate after the window's first days.
    date date,
    model varchar,
    suspected boolean, -- True if the step is too large to be chance, and the model is not a recipe.
    z double, -- The largest step at any boundary between days, in standard errors. Null if no boundary has enough relevant items on both sides.
    ratio double, -- Hits per expected hit before that boundary, divided by the same after it.
    boundary integer, -- How many days of the window lie before that boundary.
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
    change double, -- The value on date minus that on previous_date: mix plus within.
    mix double, -- The part that comes from segments growing or shrinking.
    within double -- The part that comes from segments' own values changing.
);

create table exposure ( -- One row is a model's estimated reward per request from the impressions, or a difference of two.
    date date,
    model varchar,
    versus varchar, -- Null for the model's own estimate. Otherwise the row is the reward of model minus that of versus.
    k integer, -- How many of the model's items a request would show.
    value double, -- The reward per request. Null where the log cannot support an estimate.
    low double, -- The low end of the 95% interval. Where value is null, the reward's lower bound.
    high double, -- The high end of the 95% interval. Where value is null, the reward's upper bound.
    support double, -- The share of the lists' attention that falls on items which the log could show.
    effective_size double, -- How many equally weighted rewards the estimate is worth.
    requests bigint, -- The number of requests in the window.
    advice varchar, -- Where value is null: why, and what to log to get an estimate.
    curve_low double, -- The lowest estimate under position curves from flat to p^-1.5. Null if the curve is known.
    curve_high double, -- The highest estimate under those curves.
    curve varchar, -- Where the position curve comes from: default, declared or measured. Null in old runs.
    curve_fault varchar, -- What is wrong with the declared curve, or with the shuffled requests.
    curve_advice varchar, -- Under the default curve: how much shuffled traffic would measure the real one.
    metric_from_rewarded double, -- The part of the model's main metric that is earned on items which their user was shown and rewarded in the window. Null for a difference, and in old runs.
    run_id varchar
);

create table position_curves ( -- One row is how often a position is looked at, as shuffled requests show it.
    date date,
    position integer, -- The position in the list, counted from 1.
    value double, -- The position's reward divided by that of position 1, in the shuffled requests of the 28 days that end with the window.
    ci_low double,
    ci_high double,
    assumed double, -- The same ratio under the declared curve, or else the default curve. exposure.curve says which was used.
    requests bigint, -- The number of shuffled requests.
    run_id varchar
);

create table stages ( -- One row is what one source of a two-stage model finds, and what a ranker could make of that.
    date date,
    model varchar,
    source varchar, -- One of the model's sources, (all) for their pool, or (other) for the items that the model ranks and no source has.
    recall double, -- The share of the relevant items that the source has within depth.
    unique_recall double, -- The share that no other source has. Null for (all).
    ceiling double, -- The main metric of a list of just the relevant items that the source has, best first.
    ceiling_without double, -- The pool's ceiling without this source. Null for (all).
    metric varchar, -- The main metric.
    value double, -- The model's own value. The loss in ranking is the pool's ceiling minus this value.
    ideal double, -- The ceiling of all relevant items, which is 1 for ndcg. The loss in retrieval is this minus the pool's ceiling.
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
    request_id varchar -- The request, where the task has several for a user. Otherwise null.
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
