"""What the engine is given to work with."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import httpx2

from podium.contracts.runtime import Runtime, Upstream
from podium.contracts.sandbox import Sandbox
from podium.language.definitions import Config
from podium.redaction.secrets import Redactor
from podium.runs.revisions import Revision
from podium.store.blobs import Blobs
from podium.store.database import Database
from podium.store.encryption import Cipher


@dataclass(frozen=True)
class Services:
    database: Database
    blobs: Blobs
    cipher: Cipher
    redactor: Redactor
    sandbox: Sandbox
    runtimes: Mapping[str, Runtime]
    revision: Callable[[str, str], Revision]
    """By workspace and id."""
    upstream: Callable[[Config, str], Upstream]
    """By provider."""
    http: Callable[[], httpx2.Client]
    environ: Mapping[str, str]
    public_url: str
    mirrors: Path
    scratch: Path
    checkpoint_seconds: float
    stopping: threading.Event = field(default_factory=threading.Event)
