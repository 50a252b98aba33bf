"""A route parses, calls one function and replies."""
