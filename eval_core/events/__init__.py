"""The event store: loading, completeness and erasure."""
