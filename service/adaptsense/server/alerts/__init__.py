"""Tell someone when a sensor needs attention, once an incident."""
