"""Wide and long tables to rows."""
