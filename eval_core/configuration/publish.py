"""The `[publish]` table of the configuration: where results go beside the warehouse."""

from pydantic import Field

from eval_core.common.settings import Section


class Publish(Section):
    postgres: str | None = None  # a URL
    postgres_schema: str = Field(default="nightrank", min_length=1, max_length=63)
    mlflow: str | None = None  # a tracking URI
    mlflow_experiment: str = Field(default="nightrank", min_length=1)
