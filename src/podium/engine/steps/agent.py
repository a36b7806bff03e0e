import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from textwrap import shorten

from podium.checkouts.work import stored_diff
from podium.contracts.models import Json
from podium.contracts.sandbox import WORKDIR
from podium.engine import delivering, gates
from podium.engine.context import Scope
from podium.engine.frames import Cursor
from podium.engine.sandboxed import EVENT_FILE
from podium.engine.state import StepFailed
from podium.engine.turns import AgentTurn, Request, session_id
from podium.language import templates
from podium.language.definitions import AgentStep, Gate, Step
from podium.language.values import as_text

DIFF_IN_OUTPUTS = 64 << 10


def run_agent(at: Cursor, step: AgentStep, scope: Scope, ahead: Sequence[Step]) -> Json:
    run = at.run
    has_checkout = step.checkout != "none" and run.work is not None
    if not has_checkout and step.gate:
        raise StepFailed("the gate needs a checkout, and this run has no repository")
    gate = (step.gate or run.trigger.gate) if has_checkout else None
    request = _first_request(at, step, scope, gate, has_checkout)
    outputs: Json = {}
    for attempt in count(1):
        outputs = at.once(f"turn-{attempt}", partial(_turn, at, step, scope, request, has_checkout))
        if not gate:
            break
        failed = [check for check in gates.run_checks(at, gate, scope, attempt, outputs["text"]) if not check.passed]
        outputs = outputs | {"gate": {"passed": not failed, "rounds": attempt}}
        if not failed:
            break
        names = ", ".join(check.name for check in failed)
        if attempt > gate.max_revisions:
            raise StepFailed(f"the gate still fails after {attempt} round(s): {names}", outputs=outputs)
        request = replace(request, follow_up=gates.feedback(failed), commit_message=f"Fix the failing checks: {names}")
    if has_checkout:
        if step.push is True and not outputs["changed"]:
            raise StepFailed("the agent changed nothing, and the step has `push: true`", outputs=outputs)
        delivered_later = any(delivering.delivers(run.config, later) for later in ahead)
        run.state.wants_delivery = step.push is not False and not delivered_later
    return outputs


def _first_request(at: Cursor, step: AgentStep, scope: Scope, gate: Gate | None, has_checkout: bool) -> Request:
    values = scope.for_prompts()
    task = templates.render(step.prompt, values).strip() or json.dumps(at.run.cleaned_event, indent=2)
    notes = [f"You are in a sandbox, and nobody can answer questions. The event that started this is in {EVENT_FILE}."]
    if has_checkout:
        notes.append(f"The repository is at {WORKDIR}. Edit it there: Podium commits and delivers whatever you leave.")
    if gate:
        commands = "; ".join(
            shlex.join(templates.render(part, values) for part in at.run.config.checks[name].command)
            for name in gate.run
        )
        notes.append(f"These checks must then pass: {commands}")
    subject = shorten(as_text(values.get("title")) or task.partition("\n")[0], 72, placeholder="…")
    message = templates.render(step.commit_message, values).strip() or subject
    return Request(f"{task}\n\n---\n{' '.join(notes)}", None, message.replace("\0", ""), gated=gate is not None)


def _turn(at: Cursor, step: AgentStep, scope: Scope, request: Request, has_checkout: bool) -> Json:
    run = at.run
    reply = AgentTurn(at, step, scope).take(request)
    structured = reply["structured"] if isinstance(reply["structured"], dict) else {}
    outputs = {"text": reply["text"]} | structured | {"agent_id": session_id(at)}
    if has_checkout and run.work:
        proposal = run.work.proposal()
        diff = stored_diff(run.services.blobs, run.workspace, run.id, proposal.head) or b""
        shown = diff[:DIFF_IN_OUTPUTS].decode(errors="replace")
        shown += f"\n[… cut; the whole diff is at {run.url(f'/runs/{run.id}')}]" * (len(diff) > DIFF_IN_OUTPUTS)
        outputs |= {
            "diff": shown,
            "workdir": WORKDIR,
            "head": proposal.head,
            "branch": proposal.branch,
            "changed": proposal.changed,
        }
    return outputs
