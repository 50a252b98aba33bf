"""Settings of `auto`."""

from adaptsense.core.settings.base import Settings


class AutoSettings(Settings):
    pass
