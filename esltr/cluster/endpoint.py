"""Where a cluster is, and how to be let in."""

import base64
import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from esltr.core.config import Address, checked_address
from esltr.core.errors import InputError


@dataclass(frozen=True)
class Endpoint:
    address: Address
    authorization: str | None = field(default=None, repr=False)
    ca_file: Path | None = None

    @classmethod
    def from_environment(cls, address: Address, ca_file: Path | None = None) -> Endpoint:
        """The endpoint with the credentials and the certificate authority that ESLTR_ variables give."""
        try:
            address = checked_address(address)
        except ValueError as error:
            raise InputError(f"cluster: {error}") from None
        key, user, password = (os.getenv(f"ESLTR_{name}", "") for name in ("API_KEY", "USER", "PASSWORD"))
        ca_file = Path(named) if (named := os.getenv("ESLTR_CA_FILE")) else ca_file
        if key := key.strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError("ESLTR_API_KEY holds characters that no API key has")
            return cls(address, f"ApiKey {_base64(key) if ':' in key else key}", ca_file)
        if bool(user) != bool(password):
            raise InputError("set both ESLTR_USER and ESLTR_PASSWORD, or neither")
        return cls.with_password(address, user, password, ca_file) if user else cls(address, None, ca_file)

    @classmethod
    def with_password(
        cls, address: Address, user: str, password: str, ca_file: Path | None = None
    ) -> Endpoint:
        return cls(address, f"Basic {_base64(f'{user}:{password}')}", ca_file)

    def __str__(self) -> str:
        return ", ".join(self.urls) or f"the deployment '{str(self.address).partition(':')[0]}'"

    @property
    def urls(self) -> tuple[str, ...]:
        """The nodes' URLs. There are none for a Cloud ID, which the client resolves."""
        given = (self.address,) if isinstance(self.address, str) else self.address
        return tuple(each for each in given if "://" in each)

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": self.authorization} if self.authorization else {}

    def tls(self) -> ssl.SSLContext | None:
        """A context that verifies the certificate and the host name; None for plain HTTP."""
        if self.urls and self.urls[0].lower().startswith("http:"):
            return None
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise InputError(f"cannot be used as a CA file: {error.strerror}", self.ca_file) from None


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
