"""What a model says of the coming rows."""
