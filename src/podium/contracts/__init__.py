"""The seams (Connector, Runtime, Sandbox) and the types that cross them."""
