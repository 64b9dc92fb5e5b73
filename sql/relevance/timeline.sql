-- One row is a minute that has events.
select
    minute,
    sum(events)::bigint as events,
    (sum(digest) % (1::hugeint << 63) + (1::hugeint << 63))::ubigint % (1::ubigint << 63) as digest
from minutes
group by minute
order by minute
