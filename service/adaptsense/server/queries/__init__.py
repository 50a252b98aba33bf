"""What can be read. Nothing here changes a sensor."""
