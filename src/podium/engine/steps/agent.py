import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from podium.agents import replies
from podium.checkouts.work import stored_diff
from podium.contracts.models import Json
from podium.contracts.sandbox import WORKDIR
from podium.engine import delivering, gates
from podium.engine.context import Scope
from podium.engine.frames import Cursor
from podium.engine.sandboxed import EVENT_FILE
from podium.engine.state import StepFailed
from podium.engine.tracing import Reporter
from podium.engine.turns import AgentTurn, Request, session_id
from podium.language import templates
from podium.language.definitions import AgentStep, Gate, Step
from podium.language.values import as_text, one_line

DIFF_IN_OUTPUTS = 64 << 10


def run_agent(at: Cursor, step: AgentStep, scope: Scope, ahead: Sequence[Step]) -> Json:
    run = at.run
    before = None if step.checkout == "none" else at.once("before", partial(_staged_head, at))
    has_checkout = before is not None
    if not has_checkout and step.gate:
        raise StepFailed("the gate needs a checkout, and this run has no repository")
    gate = (step.gate or run.trigger.gate) if has_checkout else None
    request = _first_request(at, step, scope, gate, has_checkout)
    outputs: Json = {}
    for attempt in count(1):
        outputs = at.once(f"turn-{attempt}", partial(_turn, at, step, scope, request, before))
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
    if step.push is True and not outputs.get("changed"):
        raise StepFailed("the agent changed nothing", outputs=outputs)
    if outputs.get("changed"):
        run.state.owes_delivery |= step.push is not False
        delivered_later = any(delivering.delivers(run.config, later) for later in ahead)
        run.state.wants_delivery = step.push is not False and not delivered_later
    return outputs


def _staged_head(at: Cursor) -> str | None:
    return at.retrying(at.run.work.proposal, Reporter(at)).head if at.run.work else None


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
    subject = one_line(as_text(values.get("title")) or task.partition("\n")[0], 72)
    message = templates.render(step.commit_message, values).strip() or subject
    return Request(f"{task}\n\n---\n{' '.join(notes)}", None, message.replace("\0", ""), gated=gate is not None)


def _turn(at: Cursor, step: AgentStep, scope: Scope, request: Request, before: str | None) -> Json:
    run = at.run
    reply = AgentTurn(at, step, scope).take(request)
    structured = replies.structured(reply) if step.output_schema else {}
    outputs: Json = {"text": reply.text} | structured | {"agent_id": session_id(at)}
    if before and run.work:
        proposal = run.work.proposal()
        diff = stored_diff(run.services.blobs, run.workspace, run.id, proposal.head) or b""
        shown = diff[:DIFF_IN_OUTPUTS].decode(errors="replace")
        shown += f"\n[… cut; the whole diff is at {run.url(f'/runs/{run.id}')}]" * (len(diff) > DIFF_IN_OUTPUTS)
        outputs |= {
            "diff": shown,
            "workdir": WORKDIR,
            "head": proposal.head,
            "branch": proposal.branch,
            "changed": proposal.changed and proposal.head != before,
        }
    return outputs
