"""A module per command. Each imports its work inside the function."""
