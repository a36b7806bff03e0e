import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from podium.contracts.errors import PodiumError

DEFAULT_PORT = 8765


@dataclass(frozen=True)
class Settings:
    data: Path
    environ: Mapping[str, str] = field(repr=False)

    @classmethod
    def read(cls, data: Path | None) -> "Settings":
        environ = dict(os.environ)
        usual = Path(environ.get("XDG_DATA_HOME") or "~/.local/share") / "podium"
        return cls(Path(data or environ.get("PODIUM_DATA_DIR") or usual).expanduser().resolve(), environ)

    @property
    def database_file(self) -> Path | None:
        return None if self.environ.get("PODIUM_DATABASE_URL") else self.data / "podium.db"

    @property
    def is_new(self) -> bool:
        return self.database_file is not None and not self.database_file.exists()

    @property
    def admin_token_file(self) -> Path:
        return self.data / "admin-token"

    @property
    def server_url_file(self) -> Path:
        return self.data / "server-url"

    @property
    def worker_locks(self) -> Path:
        return self.data / "workers"

    def number(self, name: str, default: float) -> float:
        text = self.environ.get(name, "").strip()
        if text and not (text.replace(".", "", 1).isdigit() and float(text) > 0):
            raise PodiumError(f"{name} must be a number above zero, not {text!r}")
        return float(text or default)
