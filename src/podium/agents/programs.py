"""Finds a runtime's program on the host."""

import importlib.util
import shutil
from collections.abc import Mapping
from pathlib import Path

from podium.contracts.errors import PodiumError
from podium.contracts.runtime import Runtime


def locate(runtime: Runtime, configured: str | None, environ: Mapping[str, str]) -> Path:
    if found := shutil.which(str(Path(configured or runtime.program).expanduser()), path=environ.get("PATH")):
        return Path(found).resolve()
    if configured:
        raise PodiumError(f"the runtime's `bin`, {configured}, is not a program. Correct it under `runtimes:`")
    package, inner = runtime.bundled
    spec = importlib.util.find_spec(package)
    if spec and spec.origin and (path := Path(spec.origin).parent / inner).is_file():
        return path
    raise PodiumError(f"`{runtime.program}` is not installed. {runtime.install_hint}")


def path_inside(runtime: Runtime) -> str:
    return f"/run/podium/bin/{runtime.program}"
