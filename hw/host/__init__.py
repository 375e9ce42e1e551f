"""The host's side of a core: the driver, and its links."""
