from collections.abc import Iterator, Sequence
from pathlib import Path

from podium.contracts.errors import PodiumError
from podium.language.problems import InvalidConfig, Problem
from podium.language.source import MAX_CHARACTERS


def read_config(paths: Sequence[Path]) -> dict[str, str]:
    """The text of each file, by its full path. A folder stands for the YAML files under it."""
    return {str(file): _text(file) for path in paths for file in _files(path.expanduser().absolute())}


def _files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise PodiumError(f"{path} does not exist. `podium init` writes a first configuration")
    if not path.is_dir():
        yield path
        return
    found = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in (".yaml", ".yml") and file.is_file()]
    if not (visible := [file for file in found if not any(part[0] == "." for part in file.relative_to(path).parts)]):
        raise PodiumError(f"{path} holds no .yaml file")
    yield from visible


def _text(file: Path) -> str:
    try:
        with file.open(encoding="utf-8") as opened:
            return opened.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidConfig([Problem(str(file), line, "the file is not UTF-8. Save it as UTF-8")]) from None
