"""SQLAlchemy tables and queries, the same on SQLite and PostgreSQL. Callers own the transaction."""
