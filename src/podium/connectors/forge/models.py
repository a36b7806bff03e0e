"""The parts of issues and pull requests that both services send alike. Everything else in a payload is ignored."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError

from podium.contracts.errors import PodiumError
from podium.language.targets import REPOSITORY_NAME

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


def _repository(name: str) -> str:
    if not REPOSITORY_NAME.fullmatch(name):
        raise ValueError("write a repository as owner/name")
    return name


RepositoryName = Annotated[str, AfterValidator(_repository)]
Text = Annotated[str, BeforeValidator(lambda value: value or "")]
Many = Annotated[list[T], BeforeValidator(lambda value: value or [])]


class User(BaseModel):
    login: str = "ghost"
    type: str = "User"


Author = Annotated[User, BeforeValidator(lambda value: value or {})]


class Label(BaseModel):
    id: int = 0
    name: str


class Issue(BaseModel):
    number: int
    title: str
    body: Text = ""
    state: str = "open"
    html_url: str
    user: Author = User()
    labels: Many[Label] = []
    assignees: Many[Author] = []
    updated_at: datetime


class Repository(BaseModel):
    full_name: RepositoryName
    default_branch: str = ""


class IssuePayload(BaseModel):
    action: str
    issue: Issue
    repository: Repository
    sender: User
    label: Label | None = None


class Comment(BaseModel):
    id: int
    body: Text = ""
    html_url: str
    user: Author = User()


class Branch(BaseModel):
    ref: str
    sha: str


class PullRequest(BaseModel):
    number: int
    title: str
    body: Text = ""
    state: str
    html_url: str
    draft: bool = False
    user: Author = User()
    head: Branch
    base: Branch


def parse(model: type[M], data: Any) -> M:
    try:
        return model.model_validate_json(data) if isinstance(data, bytes) else model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the body"
        raise PodiumError(f"unexpected {model.__name__} from the service: {where}: {first['msg']}") from None
