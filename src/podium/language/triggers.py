"""Reads one trigger."""

import hashlib
import json
from pathlib import PurePosixPath

from podium.contracts.connector import EventType, FilterKey
from podium.contracts.errors import PodiumError
from podium.contracts.models import Json, listed
from podium.language import conditions, shapes
from podium.language.definitions import MANUAL, Trigger, TriggerKeys
from podium.language.problems import suggest
from podium.language.shapes import Shape
from podium.language.source import Node
from podium.language.steps import Place, StepReader
from podium.language.targets import repository_hosts, target_of
from podium.language.variables import variables_in


def read_trigger(steps: StepReader, node: Node, defaults: Json) -> None:
    reader, config = steps.reader, steps.config
    keys = reader.read(TriggerKeys, node, "a trigger", defaults)
    written = node.value if isinstance(node.value, dict) else {}
    place = _place(steps, keys, node) if keys else Place(None)
    main = steps.read_list(written["steps"], place) if "steps" in written else []
    place.in_cleanup = True
    if place.scope is not None:
        place.scope |= shapes.FAILURE
    cleanup = steps.read_list(written["cleanup"], place) if "cleanup" in written else []
    if not keys:
        return
    if keys.name in config.triggers:
        reader.report(node.at("name"), f"another trigger is already named `{keys.name}`. Rename one")
    if MANUAL in keys.on and not keys.name and not node.at("name").text:
        reader.report(node, "a manual trigger needs a `name`, for `podium run NAME`")
    if keys.gate:
        steps.check_gate(keys.gate, node.at("gate"))
    own: Json = {
        "id": keys.name or _stable_id(keys, set(config.triggers)),
        "folder": str(PurePosixPath(node.file).parent),
        "steps": main,
        "cleanup": cleanup,
    }
    trigger = Trigger.model_construct(**dict(keys) | own)
    config.triggers[trigger.id] = trigger
    if keys.repo and not variables_in(keys.repo):
        try:
            for source in keys.on:
                target_of(config, trigger, keys.repo, source, {})
        except PodiumError as error:
            reader.report(node.at("repo"), str(error))


def _stable_id(keys: TriggerKeys, taken: set[str]) -> str:
    """Survives edits to the steps and to other triggers, since once-only events are remembered by it."""
    digest = hashlib.sha256(json.dumps([keys.on, keys.filter], sort_keys=True).encode()).hexdigest()[:6]
    candidate, copy = f"{keys.on[0]}-{digest}", 1
    while candidate in taken:
        candidate = f"{keys.on[0]}-{digest}-{(copy := copy + 1)}"
    return candidate


def _place(steps: StepReader, keys: TriggerKeys, node: Node) -> Place:
    sources = [_event_type(steps, source, node.at("on", index)) for index, source in enumerate(keys.on)]
    inputs = {name: shapes.of_schema({"type": wanted.type}) for name, wanted in keys.inputs.items()}
    for name in keys.inputs.keys() & {"steps", "inputs", "run", *shapes.FAILURE}:
        steps.reader.report(node.at("inputs"), f"the input `{name}` would hide `.{name}`. Rename it", key=name)
    for name, wanted in keys.inputs.items():
        if wanted.type == "string" and isinstance(wanted.default, int | float):
            keys.inputs[name] = wanted.model_copy(update={"default": node.at("inputs", name, "default").text})
    published: dict[str, Shape] = dict(inputs)
    filters: dict[str, FilterKey] = {}
    for source in filter(None, sources):
        published |= shapes.of_model(source.context)
        filters |= source.filters
    hosts = repository_hosts(steps.config)
    place = Place(
        scope=shapes.BASE_CONTEXT | {"run": shapes.RUN} | published | {"inputs": inputs},
        taken={*published, "steps", "inputs"},
        has_repository=bool(keys.repo) or all(source.partition(".")[0] in hosts for source in keys.on),
        default_gate=keys.gate,
    )
    if any(event is None and source != MANUAL for event, source in zip(sources, keys.on, strict=True)):
        return Place(None)
    if keys.filter is not None:
        _check_filter(steps, node.at("filter"), filters, place)
    return place


def _event_type(steps: StepReader, source: str, node: Node) -> EventType | None:
    name, _, event = source.partition(".")
    if connector := steps.config.connectors.get(name):
        if event not in connector.events:
            steps.reader.report(node, f"`{name}` has no event `{event}`. {suggest(event, connector.events)}")
        return connector.events.get(event)
    if source != MANUAL and name not in steps.declared_connectors:
        said = f"unknown connector `{name}`" if event else f"`{source}` is neither `manual` nor `connector.event`"
        steps.reader.report(node, f"{said}. {suggest(name, {*steps.declared_connectors, MANUAL})}")
    return None


def _check_filter(steps: StepReader, node: Node, known: dict[str, FilterKey], place: Place) -> None:
    if isinstance(node.value, list):
        for item in node.value:
            _check_filter(steps, item, known, place)
    elif not isinstance(node.value, dict):
        steps.check_text(node, conditions.references, place)
    else:
        for name, wanted in node.value.items():
            positive, entries = name.removeprefix("not_"), listed(wanted.plain())
            if positive == "expr" and wanted.text:
                steps.check_text(wanted, conditions.references, place)
            elif positive not in known:
                hint = suggest(positive, {*known, "expr"})
                steps.reader.report(node, f"this event has no filter key `{name}`. {hint}", key=name)
            elif known[positive].test == "boolean":
                if not isinstance(wanted.value, bool):
                    steps.reader.report(wanted, f"`{name}` must be true or false")
            elif not entries or not all(isinstance(entry, str | int) for entry in entries):
                steps.reader.report(wanted, f"`{name}` must be a name or a list of names. Quote one that is a number")
