"""One date's split and models, from the configuration."""
