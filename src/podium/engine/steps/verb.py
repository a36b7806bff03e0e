from collections.abc import Sequence

from podium.contracts.connector import Park, Question, VerbCall
from podium.contracts.errors import PodiumError
from podium.contracts.models import Json
from podium.engine import delivering
from podium.engine.asking import ask
from podium.engine.context import Scope
from podium.engine.frames import Cursor
from podium.engine.tracing import Reporter
from podium.events import echoes
from podium.language import templates
from podium.language.definitions import Step, VerbStep
from podium.language.reading import fit_options
from podium.runs import lifecycle


def run_verb(at: Cursor, step: VerbStep, scope: Scope, ahead: Sequence[Step]) -> Json:
    run, verb = at.run, at.run.config.verb(step)
    if verb.delivers:
        at.once("check", lambda: _check_delivering(at, step, scope))  # a bad option must not leave a branch behind
        delivering.deliver(at, ahead, required=True)
        run.state.wants_delivery = False
    outcome = at.once("call", lambda: _call(at, step, scope))
    if "question" not in outcome:
        return dict(outcome["outputs"])
    question = Question.model_validate(outcome["question"])
    return ask(at, question.model_copy(update={"timeout": step.timeout}) if step.timeout else question)


def _options(at: Cursor, step: VerbStep, scope: Scope) -> object:
    # What steps and events supply is redacted already; only the operator's own `${NAME}` carries a secret out.
    rendered = templates.render_values(step.options, scope.values(), at.run.expand)
    try:
        return fit_options(at.run.config.verb(step).options, rendered)
    except PodiumError as error:
        raise PodiumError(f"`{step.uses}` cannot use its option {error}") from None


def _check_delivering(at: Cursor, step: VerbStep, scope: Scope) -> None:
    _options(at, step, scope)
    if at.run.work and at.run.work.target.connector != step.connector:
        raise PodiumError(f"the run's repository is not on `{step.connector}`, so `{step.uses}` cannot deliver it")


def _call(at: Cursor, step: VerbStep, scope: Scope) -> Json:
    run, services = at.run, at.run.services
    sources = [f"{step.connector}.{name}" for name in run.config.connectors[step.connector].events]

    def expect_echo(write: str) -> None:
        services.database.write(lambda tx: echoes.expect(tx, run.workspace, sources, write))

    delivers = run.config.verb(step).delivers
    delivery = services.database.read(lambda db: lifecycle.staged(db, run.id))[1] if delivers else None
    call = VerbCall(services.cipher.tag(f"{run.id}/{at.path}"), run.created_at, delivery, expect_echo)
    connector, options = run.revision.connectors.get(step.connector), _options(at, step, scope)
    outcome = at.retrying(lambda: run.config.verb(step).run(connector, options, call), Reporter(at))
    if isinstance(outcome, Park):
        return {"question": outcome.question.model_dump()}
    outputs = outcome.outputs.model_dump(mode="json")
    if delivery:
        delivering.record(at, delivery.model_copy(update={"url": outputs.get("url", "")}))
    return {"outputs": outputs}
