"""The jail. The only package that knows bubblewrap and resource limits."""
