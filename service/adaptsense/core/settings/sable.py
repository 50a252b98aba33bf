"""Settings of SABLE."""

from adaptsense.core.settings.base import Settings


class SableSettings(Settings):
    pass
