"""Adapters for other evaluators. Each module runs in the environment that requirements/ pins for it."""
