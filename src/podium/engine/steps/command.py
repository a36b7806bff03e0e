from posixpath import join

from podium.contracts.models import Json
from podium.contracts.sandbox import WORKDIR
from podium.engine.context import Scope
from podium.engine.frames import Cursor
from podium.engine.sandboxed import StepSandbox
from podium.engine.state import StepFailed
from podium.engine.tracing import Output
from podium.language import templates
from podium.language.definitions import CommandStep

_ERROR_TAIL = 400


def run_command(at: Cursor, step: CommandStep, scope: Scope, *, may_push: bool = True) -> Json:
    outcome = at.once("run", lambda: _run(at, step, scope, may_push))
    if outcome["pushed"]:
        at.run.state.wants_delivery = True
    return dict(outcome["outputs"])


def _run(at: Cursor, step: CommandStep, scope: Scope, may_push: bool) -> Json:
    values = scope.values()
    argv = [templates.render(argument, values) for argument in step.command]
    box = StepSandbox(at, step, scope, may_push=may_push)
    streams = {name: Output(name, at.run.services.redactor, box.report) for name in ("stdout", "stderr")}
    try:
        box.reset()
        box.report("command", {"argv": argv})
        cwd = join(WORKDIR, templates.render(step.workdir, values))
        try:
            code = box.run(argv, lambda stream, chunk: streams[stream].feed(chunk), cwd=cwd)
        except StepFailed as stopped:
            stopped.outputs = {name: output.close() for name, output in streams.items()}
            raise
        outputs: Json = {name: output.close() for name, output in streams.items()} | {"exit_code": code}
        if code:
            said = (outputs["stderr"].strip() or outputs["stdout"].strip())[-_ERROR_TAIL:]
            separator = ":\n" if "\n" in said else ": " * bool(said)
            raise StepFailed(f"`{argv[0]}` exited with {code}{separator}{said}", outputs=outputs)
        if box.work and box.remote and box.remote.push_seen:
            box.work.stage(box.remote.staging)
        return {"outputs": outputs, "pushed": bool(box.remote and box.remote.push_seen)}
    finally:
        box.discard()
