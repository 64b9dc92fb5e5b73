"""A file of any format → rows that DuckDB can select from."""
