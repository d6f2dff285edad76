"""One module for each part of the console. A handler takes an `OperatorRequest` and returns a response."""
