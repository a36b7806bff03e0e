"""Where a configuration's credentials come from, and which values are therefore secret."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, SecretStr

from podium.contracts.errors import PodiumError
from podium.contracts.runtime import Upstream
from podium.language.definitions import Config, Provider, VerbStep
from podium.language.variables import expand, variables_in

_PUBLIC_URLS = {"anthropic": "https://api.anthropic.com"}


def upstream(config: Config, provider: str, environ: Mapping[str, str]) -> Upstream:
    keys, prefix = config.providers.get(provider, Provider()), provider.upper()
    key = (
        expand(keys.api_key.get_secret_value(), environ)
        if keys.api_key
        else environ.get(f"{prefix}_API_KEY", "").strip()
    )
    if not key:
        raise PodiumError(f"there is no model key. Set {prefix}_API_KEY, or try `podium demo`, which needs none")
    if not (key.isascii() and key.isprintable()):
        raise PodiumError("the model key holds a character that no key has. Copy it again")
    return Upstream(expand(keys.base_url or environ.get(f"{prefix}_BASE_URL") or _PUBLIC_URLS[provider], environ), key)


def secrets_of(config: Config, environ: Mapping[str, str]) -> Iterator[str]:
    """Every credential field, and every variable that a step names."""
    written = [
        *_secret_fields([entry.unexpanded for entry in config.connectors.values()]),
        *_secret_fields(config.providers),
    ]
    named = variables_in([step.options if isinstance(step, VerbStep) else step.env for step in config.steps()])
    named |= {f"{provider.upper()}_API_KEY" for provider in _PUBLIC_URLS}
    yield from (environ.get(name, "") for name in named | variables_in(written))
    for text in written:
        with suppress(PodiumError):
            yield expand(text, environ)


def _secret_fields(value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        yield from _secret_fields(list(dict(value).values()))
    elif isinstance(value, list):
        for item in value:
            yield from _secret_fields(item)
