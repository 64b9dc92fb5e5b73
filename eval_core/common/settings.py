"""The base of every table of settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from eval_core.errors import suggestion


class Section(BaseModel):
    """Settings that cannot change, and that refuse a key they do not know."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = cls.known_keys()
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'. {suggestion(key, known)}")
        return given
