"""Podium: a self-hosted control plane for coding agents."""
