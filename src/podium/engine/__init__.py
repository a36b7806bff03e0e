"""The durable interpreter."""
