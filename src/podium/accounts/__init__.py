"""Workspaces, and who may use them."""
