"""Issue events."""

from collections.abc import Iterator

from podium.connectors.forge.models import IssuePayload
from podium.contracts.connector import Event, EventType, FilterKey
from podium.contracts.models import Model


class IssueContext(Model):
    repo: str
    owner: str
    name: str
    issue: int
    number: int
    base: str
    url: str
    kind: str
    title: str
    summary: str
    body: str
    state: str
    labels: list[str]
    assignees: list[str]
    author: str
    author_is_bot: bool
    sender: str


class LabeledContext(IssueContext):
    label: str


_FILTERS = {
    "repo": FilterKey("repo", "glob"),
    "label_any": FilterKey("labels", "any"),
    "label_all": FilterKey("labels", "all"),
    "require_label": FilterKey("labels", "all"),
    "author": FilterKey("author", "any"),
    "author_bot": FilterKey("author_is_bot", "boolean"),
    "assignee": FilterKey("assignees", "any"),
    "state": FilterKey("state", "any"),
    "title": FilterKey("title", "substring"),
}
EVENTS = {
    "issue_opened": EventType(IssueContext, _FILTERS),
    "issue_labeled": EventType(LabeledContext, _FILTERS | {"label": FilterKey("label", "any")}),
    "issue_matched": EventType(IssueContext, _FILTERS),
}
_REMATCHING = ("opened", "edited", "labeled", "unlabeled", "assigned", "unassigned", "reopened")


def label_echo(repo: str, number: int, action: str, label: str) -> str:
    return f"{repo}#{number} {action} {label}".casefold()


def issue_events(payload: IssuePayload, moment: str) -> Iterator[Event]:
    """`payload` uses GitHub's action names. `moment` tells this change from others of its kind on the same issue."""
    issue, repo, action = payload.issue, payload.repository.full_name, payload.action
    label = payload.label.name if payload.label else ""
    owner, _, name = repo.partition("/")

    def event(kind: str, once: str | None = None, **extra: str) -> Event:
        context = IssueContext(
            repo=repo,
            owner=owner,
            name=name,
            base=payload.repository.default_branch,
            issue=issue.number,
            number=issue.number,
            url=issue.html_url,
            kind=kind,
            title=issue.title,
            summary=f"{payload.sender.login} {action} {repo}#{issue.number}",
            body=issue.body,
            state=issue.state,
            labels=[each.name for each in issue.labels],
            assignees=[user.login for user in issue.assignees],
            author=issue.user.login,
            author_is_bot=issue.user.type == "Bot" or issue.user.login.endswith("[bot]"),
            sender=payload.sender.login,
        )
        return Event(
            name=kind,
            identity=f"{repo}#{issue.number} {action} {label} {moment}",
            context=context.model_dump() | {"pr": 0} | extra,
            actor=payload.sender.login,
            authors=[issue.user.login],
            once=once,
            echo=label_echo(repo, issue.number, action, label) if label else None,
        )

    if action == "opened":
        yield event("issue_opened")
    if action == "labeled" and label:
        yield event("issue_labeled", label=label)
    if action in _REMATCHING and issue.state == "open":
        yield event("issue_matched", once=f"{repo}#{issue.number}")
