"""The admin token and browser sessions. Only hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import sqlalchemy as sa

from podium.store.schema import Text, Time, column, now, table

SESSION_LIFETIME = timedelta(days=14)

Kind = Literal["api", "session"]

tokens = table(
    "tokens",
    column("hash", Text, primary_key=True),
    column("kind", Text),
    column("person", Text),
    column("expires_at", Time, nullable=True),
)


@dataclass(frozen=True)
class Person:
    workspace: str
    name: str


def issue(tx: sa.Connection, person: Person, kind: Kind) -> str:
    token = f"podium_{secrets.token_hex(24)}"
    expires_at = now() + SESSION_LIFETIME if kind == "session" else None
    tx.execute(tokens.delete().where(tokens.c.expires_at < now()))
    row = {"workspace_id": person.workspace, "person": person.name, "kind": kind, "expires_at": expires_at}
    tx.execute(tokens.insert().values(hash=_hash(token), **row))
    return token


def identify(db: sa.Connection, token: str, kind: Kind) -> Person | None:
    row = db.execute(tokens.select().filter_by(hash=_hash(token), kind=kind)).first()
    if row is None or (row.expires_at and row.expires_at < now()):
        return None
    return Person(row.workspace_id, row.person)


def revoke(tx: sa.Connection, token: str) -> None:
    tx.execute(tokens.delete().filter_by(hash=_hash(token)))


def revoke_all(tx: sa.Connection, person: Person) -> None:
    tx.execute(tokens.delete().filter_by(workspace_id=person.workspace, person=person.name))


def _hash(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()
