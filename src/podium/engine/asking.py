"""Parks a frame until a person answers."""

from podium.contracts.connector import Answer, Question
from podium.contracts.models import Json, describe_duration
from podium.engine.frames import Cursor, Parked
from podium.engine.state import StepFailed
from podium.runs import asks, lifecycle


def ask(at: Cursor, question: Question) -> Json:
    """The ask shows, and binds, whatever is staged at this moment."""
    run = at.run

    def answer() -> Json:
        current = run.services.database.write(
            lambda tx: asks.open_once(tx, run.workspace, run.id, at.path, question, lifecycle.staged(tx, run.id)[0])
        )
        if current.status == "open":
            raise Parked
        if current.status == "expired":
            raise StepFailed(f"nobody answered within {describe_duration(question.timeout)}", "timed_out")
        if current.status == "cancelled":
            raise StepFailed(f"cancelled by {current.answered_by}", "cancelled")
        text = current.draft or current.prompt if current.status == "approve" else current.reply
        return Answer(
            action=current.status, text=text, ref=run.url(f"/asks/{current.id}"), by=current.answered_by or ""
        ).model_dump()

    return at.once("answer", answer)
