"""The operator's web console: server-rendered pages on loopback, with no script."""
