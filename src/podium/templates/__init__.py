"""Configurations that ship with Podium."""

import json
import re
from importlib.resources import files


def filled(name: str, **values: object) -> str:
    """The file's text, with each `<<key>>` replaced by its value as YAML."""
    text = files(__name__).joinpath(f"{name}.yaml").read_text()
    return re.sub(r"<<(\w+)>>", lambda found: json.dumps(values[found[1]], ensure_ascii=False), text)
