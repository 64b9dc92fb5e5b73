"""Placements become per-user values here. No I/O."""
