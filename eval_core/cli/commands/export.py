def export() -> None:
    """."""
