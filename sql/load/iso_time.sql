-- A time that starts with its year, in UTC. A bare cast would drop an offset or a PM, and read 12/1/10
-- as the year 12, so each form is recognised first. The first two are the usual ones, and are quick to tell.
case
    when {cell} like '2___-__-_____:__:__' then {local}
    when {cell} like '2___-__-__T__:__:__%Z' then try_cast({cell} as timestamp)
    when regexp_full_match({cell}, ' *(19|2\d)\d\d[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d(:\d\d([.,]\d+)?)?)? *')
        then {other_local}
    when regexp_full_match({cell}, ' *(19|2\d)\d\d[-/]\d\d?[-/]\d\d?[T ][\d:.]+ ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?) *')
        then try_cast(regexp_replace(trim({cell}), ' ([-+Z])', '\1') as timestamptz)::timestamp
    -- A zone's name, as Java writes it after the offset, or alone.
    when regexp_full_match({cell}, ' *(19|2\d)\d\d-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)\[[\w/+-]+\] *')
        then try_cast(trim(split_part({cell}, '[', 1)) as timestamptz)::timestamp
    when regexp_full_match({cell}, ' *(19|2\d)\d\d-\d\d-\d\d[T ][\d:.]+ [A-Z]\w+/[\w/+-]+ *')
        then try_cast(trim({cell}) as timestamptz)::timestamp
    else {other}
end
