"""One module for each part of the console. A handler takes a `Page` and returns a response."""
