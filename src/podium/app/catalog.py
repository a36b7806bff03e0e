"""The connectors and runtimes that are installed. The built-in ones register like any other, by entry point."""

from functools import cache
from importlib.metadata import entry_points

from podium.contracts.runtime import Runtime
from podium.language.loading import Catalog


@cache
def runtimes() -> dict[str, Runtime]:
    return {entry.name: entry.load()() for entry in entry_points(group="podium.runtimes")}


@cache
def catalog() -> Catalog:
    connectors = {entry.name: entry.load() for entry in entry_points(group="podium.connectors")}
    return Catalog(connectors, frozenset(runtimes()))
