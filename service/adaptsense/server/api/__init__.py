"""The REST API. The only importer of FastAPI."""
