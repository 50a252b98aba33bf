"""Stored readings and lab results, and one revision of the settings, to what models see. No state."""
