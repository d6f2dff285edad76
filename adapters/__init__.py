"""What faces a person: the platforms, the terminal, the console, importers and the command line."""
