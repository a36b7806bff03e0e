"""Reads a list of steps, checking each reference against what is in scope at that place."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from podium.contracts.models import Json
from podium.language import conditions, shapes, templates
from podium.language.definitions import AgentStep, CommandStep, Config, Gate, Step, VerbStep
from podium.language.problems import ParseError, closest, suggest
from podium.language.reading import Reader
from podium.language.shapes import Shape
from podium.language.source import Node
from podium.language.values import Reference

_TYPES: dict[str, type[AgentStep | CommandStep]] = {"agent": AgentStep, "command": CommandStep}
_TEMPLATED_KEYS = ("options", "prompt", "command", "workdir", "env", "commit_message", "model")


@dataclass
class Place:
    """What is known at one place in a trigger."""

    scope: dict[str, Shape] | None
    """None after a mistake that hides what is in scope, so that one error does not cause ten."""
    taken: set[str] = field(default_factory=set)
    """Names that a step id would hide."""
    has_repository: bool = True
    default_gate: Gate | None = None
    in_cleanup: bool = False
    later: set[str] = field(default_factory=set)
    outputs: dict[str, Shape] = field(default_factory=dict)


@dataclass
class StepReader:
    reader: Reader
    config: Config
    runtimes: set[str]
    declared_connectors: set[str] = field(default_factory=set)
    check_nodes: dict[str, Node] = field(default_factory=dict)

    def read_list(self, node: Node, place: Place) -> list[Step]:
        nodes = node.value if isinstance(node.value, list) else []
        place.later = {child.at("id").text for child in nodes}
        steps = []
        for position, child in enumerate(nodes, 1):
            step_id = child.at("id").text or f"{'cleanup' if place.in_cleanup else 'step'}{position}"
            if step_id in place.outputs:
                self.reader.report(child.at("id"), f"another step already has the id `{step_id}`. Rename one")
            elif step_id in place.taken:
                self.reader.report(child.at("id"), f"the id `{step_id}` would hide `.{step_id}`. Rename the step")
            step = self.read(child, step_id)
            self.check_references(child, place)
            place.outputs[step_id] = self._check(step, child, place) if step else None
            steps += [step] if step else []
        return steps

    def read(self, node: Node, step_id: str) -> Step | None:
        keys = self.reader.entries(node, "a step")
        written = {closest(key, ("type", "uses")) or key: value for key, value in keys.items()} | keys
        model: type[Step] | None = VerbStep
        if "type" in written:
            if not (model := _TYPES.get(kind := written["type"].text)):
                self.reader.report(written["type"], f"unknown step type `{kind}`. {suggest(kind, _TYPES)}")
        elif "uses" not in written:
            model = None
            if keys or node.value in (None, {}):
                self.reader.report(node, "a step needs `uses: connector.verb`, `type: agent` or `type: command`")
        return self.reader.read(model, node, f"step `{step_id}`", {"id": step_id}) if model else None

    def check_references(self, node: Node, place: Place) -> None:
        keys = node.value if isinstance(node.value, dict) else {}
        if "if" in keys:
            self.check_text(keys["if"], conditions.references, place)
        for key in keys.keys() & _TEMPLATED_KEYS:
            for text in keys[key].strings():
                self.check_text(text, templates.references, place)

    def check_text(self, node: Node, references: Callable[[str], Iterable[Reference]], place: Place) -> None:
        scope = None
        if place.scope is not None:
            by_id: Shape = {step_id: {"outputs": shape} for step_id, shape in place.outputs.items()}
            scope = place.scope | place.outputs | {"steps": by_id}
        try:
            for reference in references(node.text):
                if message := shapes.unknown_field(reference, scope):
                    if (name := reference.path[0]) in place.later and name not in place.outputs:
                        message = f"step `{name}` has not run yet at this point. Read it in a later step"
                    message += " If it is meant as text, put it in quotes." * reference.may_be_text
                    self.reader.report(node, message, offset=reference.offset or 1)
        except ParseError as error:
            self.reader.report(node, str(error), offset=error.offset or 1)

    def check_gate(self, gate: Gate, node: Node) -> None:
        for index, name in enumerate(gate.run):
            if name not in self.check_nodes:
                self.reader.report(node.at("run", index), f"unknown check `{name}`. {suggest(name, self.check_nodes)}")

    def _check(self, step: Step, node: Node, place: Place) -> Shape:
        if isinstance(step, VerbStep):
            return self._check_verb(step, node, place)
        if step.checkout == "branch-off" and not place.has_repository:
            self.reader.report(node.at("checkout"), "there is no repository to check out. Give the trigger a `repo:`")
        return self._check_agent(step, node, place) if isinstance(step, AgentStep) else shapes.COMMAND_OUTPUTS

    def _check_verb(self, step: VerbStep, node: Node, place: Place) -> Shape:
        if not (connector := self.config.connectors.get(step.connector)):
            if step.connector not in self.declared_connectors:
                hint = suggest(step.connector, self.declared_connectors)
                self.reader.report(node.at("uses"), f"unknown connector `{step.connector}`. {hint}")
            return None
        name = step.uses.partition(".")[2]
        if not (verb := connector.type.verbs.get(name)):
            hint = suggest(name, connector.type.verbs)
            self.reader.report(node.at("uses"), f"`{step.connector}` has no verb `{name}`. {hint}")
            return None
        if verb.delivers and place.in_cleanup:
            self.reader.report(
                node.at("uses"), "cleanup also runs after a failure, so it cannot deliver. Move this step"
            )
        elif verb.delivers and not place.has_repository:
            self.reader.report(node.at("uses"), "there is no repository to deliver. Give the trigger a `repo:`")
        defaults = {key: value for key, value in connector.options.items() if key in verb.options.model_fields}
        options: Json = defaults | step.options
        self.reader.fit(verb.options, node.at("options"), options, f"`{step.uses}`", templated=True)
        step.options.clear()
        step.options.update(options)
        return shapes.of_model(verb.outputs)

    def _check_agent(self, step: AgentStep, node: Node, place: Place) -> Shape:
        if step.runtime and step.runtime not in (known := self.runtimes | self.config.runtimes.keys()):
            self.reader.report(node.at("runtime"), f"unknown runtime `{step.runtime}`. {suggest(step.runtime, known)}")
        has_checkout = place.has_repository and step.checkout != "none"
        if step.gate:
            self.check_gate(step.gate, node.at("gate"))
        for key in ("gate", "push"):
            if getattr(step, key) not in (None, "auto", False) and not has_checkout:
                self.reader.report(node, f"`{key}` needs a checkout. Give the trigger a `repo:`", key=key)
        if gate := step.gate or (place.default_gate if has_checkout else None):
            in_gate = Place(place.scope, outputs=place.outputs | {"gate": shapes.GATE})
            for name in self.check_nodes.keys() & gate.run:
                self.check_references(self.check_nodes[name], in_gate)
        if step.output_schema is None:
            return shapes.AGENT_OUTPUTS
        declared = self._check_schema(step.output_schema, node.at("output_schema"))
        return None if declared is None else declared | shapes.AGENT_OUTPUTS

    def _check_schema(self, schema: Json, node: Node) -> Shape:
        from jsonschema import Draft202012Validator

        error: Any
        for error in Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(schema):
            self.reader.report(node.at(*error.absolute_path), f"not a valid JSON Schema: {error.message}")
        if schema.get("type") != "object":
            self.reader.report(node, "`output_schema` must describe an object. Add `type: object`")
        declared = shapes.of_schema(schema)
        for name in (declared or {}).keys() & shapes.AGENT_OUTPUTS.keys() - {"text"}:
            self.reader.report(node.at("properties"), f"Podium sets the output `{name}` itself. Rename it", key=name)
        return declared
