"""What the survey proposes for one setting."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Option:
    """A value for a setting, and what speaks for or against it."""

    value: str
    remark: str = ""


@dataclass
class Guess:
    """The harmless reading, and the others that the log allows."""

    chosen: Option | None = None  # None leaves the setting out
    others: list[Option] = field(default_factory=list)
    doubt: str = ""  # what the user should check

    @property
    def column(self) -> str:
        """The name of the chosen column, or "" for none."""
        return self.chosen.value if self.chosen else ""
