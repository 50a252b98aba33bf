"""What a model does with its tags, found by asking it about made-up rows. So it works for every strategy."""
