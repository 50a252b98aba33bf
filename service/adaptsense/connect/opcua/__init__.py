"""An OPC UA server as a source of readings, and as the place where predictions go."""
