"""YAML text to typed, checked definitions. Nothing here does I/O."""
