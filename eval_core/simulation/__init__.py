"""A seeded shop, for the demo, the tests and the benchmarks."""
