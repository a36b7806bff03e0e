"""Who is calling. The API takes only a bearer token and the pages only a cookie, so no site can drive the API."""

import hmac
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from podium.accounts import tokens
from podium.app.control import Control
from podium.app.wiring import Podium
from podium.contracts.errors import Unauthenticated

COOKIE = "podium_session"


class SignInNeeded(Exception):
    pass


def podium_of(request: Request) -> Podium:
    podium: Podium = request.app.state.podium
    return podium


def control_for(request: Request, token: str, kind: tokens.Kind) -> Control | None:
    podium = podium_of(request)
    person = podium.installation.database.read(lambda db: tokens.identify(db, token, kind))
    return Control(podium.installation, person, podium) if person else None


def _by_token(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> Control:
    if not bearer:
        raise Unauthenticated("send the admin token as `Authorization: Bearer TOKEN`")
    if not (control := control_for(request, bearer.credentials, "api")):
        raise Unauthenticated("that is not the admin token. It is in the file admin-token in the server's data folder")
    return control


def _by_cookie(request: Request) -> Control:
    if not (control := control_for(request, request.cookies.get(COOKIE, ""), "session")):
        raise SignInNeeded
    return control


def form_token(request: Request) -> str:
    return podium_of(request).installation.cipher.tag(f"form {request.cookies.get(COOKIE, '')}")


def _by_form(
    request: Request, control: Annotated[Control, Depends(_by_cookie)], csrf: Annotated[str, Form()] = ""
) -> Control:
    if not hmac.compare_digest(csrf.encode(), form_token(request).encode()):
        raise HTTPException(403, "this form did not come from Podium's own page. Reload the page and try again")
    return control


ApiCaller = Annotated[Control, Depends(_by_token)]
Viewer = Annotated[Control, Depends(_by_cookie)]
FormSender = Annotated[Control, Depends(_by_form)]
