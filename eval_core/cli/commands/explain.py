def explain() -> None:
    """."""
