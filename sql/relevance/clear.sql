-- Scoring needs the memory that these hold.
drop table if exists temp.graded;
drop table if exists temp.history;
drop table if exists temp.relevance;
drop table if exists temp.users;
drop table if exists temp.user_codes;
drop table if exists temp.items;
