"""The `[schedule]` table of the configuration."""

from pydantic import Field

from eval_core.common.settings import Section
from eval_core.configuration import value_types


class Schedule(Section):
    cron: str = "0 3 * * *"
    timezone: value_types.Zone | None = None  # of the cron; left out: the top-level one
    name: str | None = Field(default=None, pattern=r"^\w[\w.-]{0,99}$")  # left out: that of the folder
    port: int = Field(default=4200, ge=0, le=65535)  # of the server that `serve` starts; 0 is any free one
    catch_up_days: int = Field(default=14, ge=0, le=value_types.MAX_DAYS)
    restate_days: int = Field(default=7, ge=0, le=value_types.MAX_DAYS)
    retries: int = Field(default=2, ge=0, le=50)
    retry_seconds: float = Field(default=60, ge=0, le=86_400)
