"""The `wellkept` command, which wires everything together."""
