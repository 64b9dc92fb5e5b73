def serve() -> None:
    """."""
