"""Files that configure CI or an agent. A change to one runs with other people's keys, so a person must see it."""

import re

_AT_THE_TOP = r"""
    \.(github|gitea|forgejo)/(workflows|actions|hooks|agents|instructions|copilot-instructions\.md|codeowners)
  | \.(circleci|buildkite|woodpecker|gitlab|tekton|husky|githooks|devcontainer|ci)
  | (\.gitlab-ci|\.travis|\.drone|\.woodpecker|azure-pipelines|bitbucket-pipelines|\.pre-commit-config|podium)\.ya?ml
  | \.(github|gitea|forgejo)$ | \.gitmodules | \.vscode/(tasks|mcp)\.json | (docs/)?codeowners
"""
_ANYWHERE = r"""
    \.(claude|codex|gemini|cursor|amp|opencode|agents) | \.mcp\.json | \.cursorrules | opencode\.jsonc?
  | (agents|claude|gemini)(\.local|\.override)?\.md | jenkinsfile
"""
_PROTECTED = re.compile(rf"(^({_AT_THE_TOP})|(^|/)({_ANYWHERE}))(/|$)", re.VERBOSE | re.IGNORECASE)


def is_protected(path: str) -> bool:
    return _PROTECTED.search(path) is not None
