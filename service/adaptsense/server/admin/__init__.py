"""What an administrator does: sensors, their settings, pins, keys and archives."""
