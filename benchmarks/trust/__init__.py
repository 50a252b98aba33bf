"""Whether `good` can be trusted: the field protocol, injected faults and simulated events."""
