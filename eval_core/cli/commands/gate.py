def gate() -> None:
    """."""
