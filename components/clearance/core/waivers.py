"""Waivers turn a named error into a warning until a date."""

from datetime import date
from typing import Any

from pydantic import ConfigDict, Field, RootModel, field_validator

from clearance.core.config import ConfigModel, invalid, parse


class Waiver(ConfigModel):
    """Lets a run go on despite one known error."""

    check: str = Field(min_length=1)
    """The finding's check id, such as `docker.unreachable`."""
    subject: str = Field(min_length=1)
    """The finding's subject, such as `account/hub`."""
    until: date
    """The last day, in UTC, on which the waiver holds."""
    reason: str = Field(min_length=1)
    """Why the error may stand. It is shown with the warning."""

    @field_validator("until", mode="before")
    @classmethod
    def _read_date(cls, value: Any) -> date:
        # The engine hands on an unquoted date with a time of day after it.
        try:
            return date.fromisoformat(str(value)[:10])
        except ValueError:
            raise invalid("This is not a date.", 'Write it as year-month-day: "2027-01-15".') from None


class _Waivers(RootModel[tuple[Waiver, ...]]):
    model_config = ConfigDict(defer_build=True)


def parse_waivers(data: Any) -> tuple[Waiver, ...]:
    return parse(_Waivers, data, "clearance:waive").root
