"""Pipelines as the search's space, and their validation errors as its cost."""
