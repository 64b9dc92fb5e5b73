"""One view of a run's tables, with its findings and its answer. Every output words these."""
