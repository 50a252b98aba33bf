"""A simulated plant, and its replay through the REST API."""
