"""The inbox, and matching its events to triggers."""
