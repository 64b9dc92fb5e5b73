"""The `[publish]` table of the configuration: where results go beside the warehouse."""

from pydantic import Field, field_validator

from eval_core.common.settings import Section

_LONGEST_NAME = 63  # bytes, past which Postgres cuts a name short


class Publish(Section):
    postgres: str | None = None  # a URL
    postgres_schema: str = Field(default="nightrank", min_length=1)
    mlflow: str | None = None  # a tracking URI
    mlflow_experiment: str = Field(default="nightrank", min_length=1)

    @field_validator("postgres_schema")
    @classmethod
    def _fits_postgres(cls, name: str) -> str:
        size = len(name.encode())
        if size > _LONGEST_NAME:
            raise ValueError(
                f"the name has {size} bytes in UTF-8, and Postgres allows {_LONGEST_NAME}. Shorten it."
            )
        return name
