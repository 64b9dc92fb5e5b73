"""The `nightrank` command. Commands import their work lazily, so that `--help` is instant."""
