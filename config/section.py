"""What all the tables of `rootcase.toml` share."""

import re

from pydantic import BaseModel, ConfigDict
from pydantic_core import PydanticCustomError

DAY = 86_400


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


def plain_url(url: str) -> str:
    """For a validator. The URL, less any slash at its end."""
    if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise PydanticCustomError("url", "Input should be an http:// or https:// URL with no password")
    return url.rstrip("/")
