"""The layers of memory, and the prompt that is built from them."""
