def forget() -> None:
    """."""
