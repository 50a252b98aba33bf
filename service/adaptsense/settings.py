"""Settings of an installation, from `ADAPTSENSE_*` environment variables."""

from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from adaptsense.domain.problems import BadInput
from adaptsense.domain.settings.duration import Duration


class Installation(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ADAPTSENSE_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".adaptsense")
    database_url: SecretStr | None = None
    api_key: SecretStr | None = None
    jars: Path | None = None
    heap_mb: int = Field(1024, ge=64)
    workers: int | None = Field(None, ge=1)
    searches: int = Field(2, ge=1)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"
    alerts: SecretStr | None = None
    alerts_file: Path | None = None
    alerts_calm: Duration = timedelta(minutes=10)

    @property
    def url(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.home.resolve() / 'adaptsense.db'}"

    def make_home(self) -> None:
        """Create the data folder, and close it to other users."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            if not self.home.stat().st_mode & 0o1000:  # a sticky folder, such as /tmp, is shared on purpose
                self.home.chmod(0o700)
        except OSError as error:
            raise BadInput(
                f"cannot use {self.home} as the data folder ({error.strerror}); set ADAPTSENSE_HOME"
            ) from None


def installation() -> Installation:
    try:
        return Installation()
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadInput(f"ADAPTSENSE_{str(fault['loc'][0]).upper()}: {fault['msg']}") from None
