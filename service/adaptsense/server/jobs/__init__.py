"""Durable queues, and the worker that serves them. The only importer of DBOS."""
