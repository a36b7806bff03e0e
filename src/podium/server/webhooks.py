import asyncio

from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool

from podium.app.control import Control
from podium.app.installation import ADMIN
from podium.app.wiring import Podium
from podium.contracts.connector import Receiver, WebhookRequest
from podium.contracts.errors import NotFound
from podium.contracts.models import Json
from podium.contracts.records import FINISHED
from podium.server.access import podium_of
from podium.server.api import ERRORS

router = APIRouter(prefix="/webhooks", responses=ERRORS)


@router.post("/{connector}")
async def receive(request: Request, connector: str) -> Json:
    """Answers 200 once the events in the request are stored."""
    return await _receive(request, connector, None)


@router.post("/{connector}/{source}")
async def receive_from_source(request: Request, connector: str, source: str) -> Json:
    """A source with `respond: result` answers `{id, status}` when its run ends."""
    return await _receive(request, connector, source)


async def _receive(request: Request, connector: str, source: str | None) -> Json:
    podium = podium_of(request)
    if connector in podium.revision.connectors.unavailable:
        raise HTTPException(503, "this connector is off. The server's log says why")
    if not isinstance(receiver := podium.revision.connectors.get(connector), Receiver):
        raise NotFound(f"`{connector}` takes no webhooks")
    incoming = WebhookRequest(source, dict(request.headers), await request.body())

    def store() -> tuple[list[tuple[str, bool]], bool]:
        received = receiver.receive(incoming)
        return podium.dispatcher.accept(connector, received.events), received.respond_with_result

    stored, respond_with_result = await run_in_threadpool(store)
    if not respond_with_result:
        return {"events": [{"id": event_id, "duplicate": not is_new} for event_id, is_new in stored]}
    pause = 0.005
    while not (result := await run_in_threadpool(_result, podium, [event_id for event_id, _ in stored])):
        if await request.is_disconnected():
            return {}
        await asyncio.sleep(pause := min(pause * 1.3, 1))
    return result


def _result(podium: Podium, event_ids: list[str]) -> Json | None:
    """None until every run has ended. Of several runs, the first that went wrong stands for them all."""
    control = Control(podium.installation, ADMIN)
    events = control.events(len(event_ids), event_ids)
    runs = [control.run(verdict.run_id) for event in events for verdict in event.verdicts if verdict.run_id]
    if not all(event.matched for event in events) or any(run.status not in FINISHED for run in runs):
        return None
    run = min(runs, key=lambda run: run.status == "ok", default=None)
    return {"id": run.id, "status": run.status} if run else {"id": None, "status": "ignored"}
