"""What belongs to a machine rather than to a study, read from the environment."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from civicflow.errors import InputError

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def turn_off_telemetry() -> None:
    """Tell Prefect not to report its use to its makers."""
    os.environ.update(NO_TELEMETRY)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CIVICFLOW_", env_ignore_empty=True, validate_by_name=True)

    home: Path = Field(default_factory=lambda: user_data_path("civicflow", appauthor=False))
    """The folder of the SQLite database and of Prefect's own."""
    database_url: SecretStr | None = None
    """Where records, pages and results are kept. The default is SQLite, in the home."""
    contact: str | None = None
    """An e-mail or web address in the user agent, by which a site's owner can reach you."""
    chrome: Path | None = None
    """Chrome or Chromium, where it is not on the PATH."""
    chrome_sandbox: bool = True
    """false turns off Chrome's sandbox, which cannot start in an unprivileged container."""
    model: str | None = None
    """The language model that translates and categorises."""
    password: SecretStr | None = None
    """The password of the UI, the API and the reports. By default `serve` makes one up, and keeps it."""
    notify: SecretStr | None = None
    """Where notifications go: webhook, Slack or mailto:// addresses, with spaces between."""
    notify_about: str = Field("failure change quiet watch", pattern=r"^((failure|change|quiet|watch)[ ,]*)+$")
    """Which messages are sent."""
    out: Path = Path("civicflow-out")
    """Where `civicflow run` makes a folder for each study, without --out."""
    prefect_database_url: SecretStr | None = None
    """A Postgres database for the Prefect server of `serve`. The default is SQLite, in the home."""
    heartbeat_url: SecretStr | None = None
    """An address that `serve` calls each minute, so that a monitor notices when it has stopped."""
    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    openai_base_url: str | None = Field(None, validation_alias="OPENAI_BASE_URL")

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:  # Its own text would repeat the value, which may be a secret.
            mistake = error.errors()[0]
            raise InputError(f"CIVICFLOW_{str(mistake['loc'][0]).upper()}: {mistake['msg']}.") from None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    def folder(self, name: str = "") -> Path:
        """A folder in the home. The home holds personal data, so only its owner may read it."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(self.home.iterdir()):  # A folder that already serves another purpose keeps its mode.
            with suppress(PermissionError):
                self.home.chmod(0o700)
        (self.home / name).mkdir(mode=0o700, exist_ok=True)
        return self.home / name
