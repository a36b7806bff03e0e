"""Puts a working Podium together."""

import threading
from collections.abc import Mapping
from functools import lru_cache

from podium.app import credentials
from podium.app.catalog import catalog, runtimes
from podium.app.installation import ADMIN, Installation
from podium.app.jailed import sandbox_for
from podium.app.settings import Settings
from podium.connectors import http
from podium.connectors.configured import ConfiguredConnectors
from podium.contracts.errors import PodiumError
from podium.engine.commands import Commands
from podium.engine.services import Services
from podium.engine.worker import SERVER, Worker
from podium.events.dispatcher import Dispatcher
from podium.language.definitions import Config
from podium.language.loading import load
from podium.runs import revisions
from podium.runs.revisions import Revision
from podium.store.schema import new_id


class Podium:
    """A worker for one configuration. As the server it also works through the inbox."""

    def __init__(self, settings: Settings, files: Mapping[str, str], *, server_url: str | None = None) -> None:
        config = load(files, catalog())
        self.installation = home = Installation(settings)
        self.revision = self._assemble(ADMIN.workspace, revisions.save(home.blobs, ADMIN.workspace, files), config)
        self.commands = Commands(home.database, SERVER if server_url else new_id("cli"))
        self.dispatcher = Dispatcher(home.database, home.redactor, self.revision, self.commands)
        self.public_url = (settings.environ.get("PODIUM_PUBLIC_URL") or server_url or "").rstrip("/")
        if self.public_url and not self.public_url.startswith(("http://", "https://")):
            raise PodiumError(f"PODIUM_PUBLIC_URL needs its scheme, as in https://{self.public_url}")
        self.stopping = threading.Event()
        self._worker: Worker | None = None

    def start(self) -> None:
        home, settings = self.installation, self.installation.settings
        services = Services(
            database=home.database,
            blobs=home.blobs,
            cipher=home.cipher,
            redactor=home.redactor,
            sandbox=sandbox_for(settings),
            runtimes=runtimes(),
            revision=lru_cache(maxsize=32)(self._stored_revision),
            upstream=lambda config, provider: credentials.upstream(config, provider, settings.environ),
            http=http.client,
            environ=settings.environ,
            public_url=self.public_url,
            mirrors=settings.data / "mirrors",
            scratch=settings.data / "scratch",
            checkpoint_seconds=settings.number("PODIUM_CHECKPOINT_SECONDS", 60),
            stopping=self.stopping,
        )
        concurrency = max(int(settings.number("PODIUM_CONCURRENCY", 8)), 1)
        self._worker = Worker(services, self.commands, settings.worker_locks, concurrency)
        if self.commands.worker == SERVER:
            self.dispatcher.start()

    def stop(self) -> None:
        self.dispatcher.stop()
        if worker := self._worker:
            self._worker = None
            worker.stop()

    def _stored_revision(self, workspace: str, revision: str) -> Revision:
        if (workspace, revision) == (self.revision.workspace, self.revision.id):
            return self.revision
        files = revisions.files_of(self.installation.blobs, workspace, revision)
        return self._assemble(workspace, revision, load(files, catalog()))

    def _assemble(self, workspace: str, revision: str, config: Config) -> Revision:
        environ = self.installation.settings.environ
        for secret in credentials.secrets_of(config, environ):
            self.installation.redactor.add(secret)
        return Revision(workspace, revision, config, ConfiguredConnectors(config, environ))
