def prune() -> None:
    """."""
