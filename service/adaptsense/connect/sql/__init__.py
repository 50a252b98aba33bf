"""Poll a historian's or a LIMS's database with the user's query."""

from adaptsense.connect.sql.link import SqlLink

__all__ = ["SqlLink"]
