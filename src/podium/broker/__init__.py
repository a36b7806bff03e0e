"""The sandbox's only way out: the model gateway, the allowlist proxy and the git remote."""
