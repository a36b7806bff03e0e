"""The HTTP front door: API, webhooks and pages."""
