"""What workers do: take lanes through their batches."""
