from importlib.metadata import version
from urllib.parse import quote

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException

from podium.contracts.errors import Conflict, NotFound, PodiumError, Unauthenticated
from podium.server import api, views, webhooks
from podium.server.access import SignInNeeded
from podium.server.guards import Guards

_STATUSES = {Unauthenticated: 401, NotFound: 404, Conflict: 409}


def create_application() -> FastAPI:
    """The caller sets `state.podium`."""
    app = FastAPI(title="Podium", version=version("podium"), openapi_url=None)
    app.add_middleware(Guards)
    for router in (webhooks.router, api.router, views.router):
        app.include_router(router)
    for kind in (PodiumError, HTTPException, RequestValidationError, SignInNeeded):
        app.add_exception_handler(kind, _explain)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, SignInNeeded):
        return RedirectResponse(f"/login?next={quote(request.url.path)}", 303)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, message = 422, "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    else:
        status, message = _STATUSES.get(type(error), 400), str(error)  # type: ignore[arg-type]
    message = message.encode(errors="replace").decode()
    if request.url.path.startswith(("/api/", "/webhooks/")):
        return JSONResponse({"detail": message}, status)
    return views.page(request, "error", status, message=message)
