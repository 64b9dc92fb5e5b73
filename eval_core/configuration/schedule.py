"""The `[schedule]` table of the configuration."""

from eval_core.settings import Section


class Schedule(Section):
    cron: str = "0 3 * * *"
