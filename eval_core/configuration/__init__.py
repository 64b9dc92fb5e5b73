"""nightrank.toml: its tables, and how it is read."""

from eval_core.configuration.models import ModelSettings
from eval_core.configuration.reading import read_configuration
from eval_core.configuration.toml_tables import Configuration

__all__ = ["Configuration", "ModelSettings", "read_configuration"]
