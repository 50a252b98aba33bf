"""What each column is: a time, an id, a tag or a lab result."""
