"""From the text of one or more files to one checked Config."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from podium.contracts.connector import Connector
from podium.language.definitions import (
    MANUAL,
    NAME,
    CommandStep,
    Config,
    ConnectorEntry,
    Policy,
    Provider,
    RuntimeKeys,
    SandboxKeys,
)
from podium.language.problems import InvalidConfig, closest, suggest
from podium.language.reading import Reader
from podium.language.source import Node, parse_yaml
from podium.language.steps import Place, StepReader
from podium.language.triggers import read_trigger
from podium.language.values import map_strings

_SECTIONS = ("connectors", "triggers", "checks", "providers", "runtimes", "policy", "sandbox")
_RESERVED = (MANUAL, "kv", "sql", "memory", "workflow", "conductor", "blob")
_PROVIDERS = ("anthropic",)


@dataclass(frozen=True)
class Catalog:
    """What is installed."""

    connectors: Mapping[str, type[Connector]]
    runtimes: frozenset[str]


def load(files: Mapping[str, str], catalog: Catalog) -> Config:
    """Raises InvalidConfig with every problem found."""
    return _Loader(catalog).load(files)


class _Loader:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.reader = Reader()
        self.config = Config()
        self.steps = StepReader(self.reader, self.config, set(catalog.runtimes))
        self.sections: dict[str, list[Node]] = {name: [] for name in _SECTIONS}

    def load(self, files: Mapping[str, str]) -> Config:
        self._collect_sections(files)
        for name, node in self._named("connectors"):
            self._connector(name, node)
        for name, node in self._named("providers"):
            self._provider(name, node)
        for name, node in self._named("runtimes"):
            self._runtime(name, node)
        for name, node in self._named("checks"):
            self._check(name, node)
        for section, model in (("policy", Policy), ("sandbox", SandboxKeys)):
            for index, node in enumerate(self.sections[section]):
                if index:
                    self.reader.report(node, f"`{section}` is already set in {self.sections[section][0].file}")
                setattr(self.config, section, self.reader.read(model, node, f"`{section}`"))
        for node in self.sections["triggers"]:
            self._triggers(node)
        if self.reader.problems:
            raise InvalidConfig(self.reader.problems)
        return self.config

    def _collect_sections(self, files: Mapping[str, str]) -> None:
        unreadable = []
        for file, text in files.items():
            try:
                document = parse_yaml(text, file)
            except InvalidConfig as error:
                unreadable += error.problems
                continue
            if isinstance(document.value, list):
                self.sections["triggers"].append(document)
                continue
            for key, node in self.reader.entries(document, "the file").items():
                if key.startswith("x-"):
                    continue
                if key not in _SECTIONS:
                    self.reader.report(document, f"unknown key `{key}`. {suggest(key, _SECTIONS)}", key=key)
                if section := closest(key, _SECTIONS):
                    self.sections[section].append(node)
        if unreadable:  # what the broken file declares is unknown, so checking the rest would mislead
            raise InvalidConfig(unreadable + self.reader.problems)

    def _named(self, section: str) -> Iterator[tuple[str, Node]]:
        seen: dict[str, str] = {}
        for parent in self.sections[section]:
            for name, node in self.reader.entries(parent, f"`{section}`").items():
                if name in seen:
                    self.reader.report(parent, f"`{name}` is already defined in {seen[name]}. Rename one", key=name)
                elif not NAME.fullmatch(name):
                    self.reader.report(parent, f"the name `{name}` may hold only letters, digits, `_`, `-`", key=name)
                seen[name] = node.file
                yield name, node

    def _connector(self, name: str, node: Node) -> None:
        self.steps.declared_connectors.add(name)
        keys = self.reader.entries(node, f"connector `{name}`")
        if name in _RESERVED:
            self.reader.report(node, f"the connector name `{name}` is reserved. Choose another")
        kind = keys.get("use") or keys.get("type")
        if not kind or kind.text not in self.catalog.connectors:
            said = f"unknown connector type `{kind.text}`" if kind else f"connector `{name}` needs `use:`"
            self.reader.report(kind or node, f"{said}. {suggest(kind.text if kind else '', self.catalog.connectors)}")
            return
        connector = self.catalog.connectors[kind.text]
        settings = {key: value.plain() for key, value in keys.items() if key not in ("use", "type", "options")}
        settings = map_strings(settings, lambda text: re.sub(r"^env:(\w+)$", r"${\1}", text))
        if not isinstance(enabled := settings.pop("enabled", True), bool):
            self.reader.report(keys["enabled"], "`enabled` must be true or false")
        options = {key: value.plain() for key, value in self.reader.entries(keys.get("options"), "`options`").items()}
        known = {option for verb in connector.verbs.values() for option in verb.options.model_fields}
        for key in options.keys() - known:
            self.reader.report(keys["options"], f"no verb takes the option `{key}`. {suggest(key, known)}", key=key)
        if (checked := self.reader.fit(connector.Config, node, settings, f"connector `{name}`")) is not None:
            events = dict(connector.events(checked))
            self.config.connectors[name] = ConnectorEntry(connector, settings, checked, enabled, options, events)

    def _provider(self, name: str, node: Node) -> None:
        if name not in _PROVIDERS:
            self.reader.report(node, f"unknown provider `{name}`. {suggest(name, _PROVIDERS)}")
        if provider := self.reader.read(Provider, node, f"provider `{name}`"):
            self.config.providers[name] = provider

    def _runtime(self, name: str, node: Node) -> None:
        keys = self.config.runtimes[name] = self.reader.read(RuntimeKeys, node, f"runtime `{name}`") or RuntimeKeys()
        if (adapter := keys.use or name) not in self.catalog.runtimes:
            self.reader.report(
                node.at("use"), f"unknown runtime `{adapter}`. {suggest(adapter, self.catalog.runtimes)}"
            )

    def _check(self, name: str, node: Node) -> None:
        self.steps.check_nodes[name] = node
        step = self.steps.read(node, name)
        self.steps.check_references(node, Place(None))  # syntax here; references wherever a gate uses it
        if isinstance(step, CommandStep):
            self.config.checks[name] = step.model_copy(update={"id": name})
        elif step:
            self.reader.report(node, f"check `{name}` must be a `type: command` step")

    def _triggers(self, node: Node) -> None:
        if isinstance(node.value, list):
            for child in node.value:
                read_trigger(self.steps, child, {})
            return
        for key, child in self.reader.entries(node, "`triggers`, if not a list,").items():
            for instance in child.value if isinstance(child.value, list) else [child]:
                read_trigger(self.steps, instance, {"on": key} if "." in key else {"name": key})
