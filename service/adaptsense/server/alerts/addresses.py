"""The addresses that the operator has named, and delivery to them through Apprise."""

import hashlib
import logging
from dataclasses import dataclass
from typing import Any

from adaptsense.domain.data import Json
from adaptsense.domain.problems import BadInput
from adaptsense.settings import Installation


@dataclass(frozen=True)
class Address:
    name: str  # fit to be logged: the address itself may hold a password or a token
    digest: str
    _apprise: Any

    def deliver(self, message: Json) -> bool:
        title, body = message["title"], message["body"]
        return bool(self._apprise.notify(body, title, notify_type=message["kind"], body_format="text"))


def addresses_of(installation: Installation) -> list[Address]:
    urls = installation.alerts.get_secret_value().split() if installation.alerts else []
    if installation.alerts_file:
        try:
            lines = [line.strip() for line in installation.alerts_file.read_text("utf-8-sig").splitlines()]
        except UnicodeDecodeError:
            raise BadInput(f"{installation.alerts_file} must be saved as UTF-8") from None
        urls += [line for line in lines if line and not line.startswith("#")]
    return [_address(number, url) for number, url in enumerate(dict.fromkeys(urls), 1)]


def _address(number: int, url: str) -> Address:
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").disabled = True  # it would log addresses
    # Without these, chat messages would link to images on Apprise's own site.
    asset = AppriseAsset(
        app_id="adaptsense",
        app_desc="adaptsense",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
    )
    apprise = Apprise(asset=asset)
    if not apprise.add([url]):
        raise BadInput(f"alert address {number} is none that Apprise knows, such as mailto://… or json://…")
    return Address(
        f"alert address {number} ({url.partition(':')[0]})", hashlib.sha256(url.encode()).hexdigest(), apprise
    )
