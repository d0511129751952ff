"""The settings of `serve`: arguments beat the environment, then handraise.toml, which takes no secrets."""

import base64
import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import NoDecode, SettingsConfigDict

from handraise.errors import InputError
from handraise.settings.team import Layered

Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
MIB = 2**20
LEAST_SECRET = 16
NEW_WEBHOOK_SECRET = "whsec_$(openssl rand -base64 32)"


class ServiceSettings(Layered):
    of_serve = True
    model_config = SettingsConfigDict(
        env_prefix="HANDRAISE_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    url: HttpUrl | None = None
    """Where people reach the service, if that is a proxy or a host name."""
    token: SecretStr | None = None
    """An admin's token, which is never stored."""
    webhook: HttpUrl | None = None
    webhook_secret: SecretStr | None = None
    """The key with which the webhook's calls are signed."""
    catalog: Path | None = None
    notify: Annotated[tuple[SecretStr, ...], NoDecode] = ()
    """Apprise's URLs, each of which may follow `NAME,NAME=`. In the environment, spaces part them."""
    notify_every: Annotated[float, Field(ge=0.01)] = 300
    """The least seconds between two digests to one channel."""
    notify_questions: bool = False

    wait: Annotated[float, Field(ge=0)] = 20
    """Seconds for which a chat call waits for a person."""
    waiting_message: str = "Your question awaits review by a member of our team. Your reference is {ticket}."
    """What a customer reads meanwhile."""
    deadline: Seconds | None = None
    on_overdue: Literal["keep", "release"] = "keep"
    second_review: Annotated[float, Field(ge=0, le=1)] = 0
    lease_seconds: Seconds = 120
    """How long a silent reviewer keeps a ticket."""
    ticket_seconds: Seconds = 60
    """What one answer is assumed to cost a person, until reviewers' own times are known."""

    max_body: Count = 2 * MIB
    """The most bytes in a request's body."""
    max_upload: Count = 32 * MIB
    """The most bytes in an uploaded file."""
    max_nesting: Count = 32
    """The most levels of nesting in a JSON body."""
    rate: Count = 30_000
    """Requests a minute for each token."""
    max_open: Count = 256
    """Requests at once for each token."""
    max_backlog: Count = 10_000
    """A token's questions that wait for the team, and not yet for a person."""

    @field_validator("notify", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        return value.split() if isinstance(value, str) else value

    @property
    def is_exposed(self) -> bool:
        """Whether other machines can reach it."""
        return bool(self.url) or not is_loopback(self.host)

    @property
    def address(self) -> str:
        """What links start with."""
        if self.url:
            return str(self.url).rstrip("/")
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def signing_key(secret: SecretStr | None) -> bytes:
    """Only in the form that Standard Webhooks libraries take, so that the same secret verifies there."""
    if secret is None:
        raise InputError(
            f"--webhook needs a secret to sign with: HANDRAISE_WEBHOOK_SECRET={NEW_WEBHOOK_SECRET}"
        )
    if encoded := re.fullmatch(r"whsec_([A-Za-z0-9+/]+)=*", secret.get_secret_value()):
        with suppress(ValueError):
            return base64.b64decode(encoded[1] + "==")  # its padding is optional
    raise InputError(
        f"HANDRAISE_WEBHOOK_SECRET must be whsec_ and then base64, such as {NEW_WEBHOOK_SECRET}. "
        'To keep the key that your receiver has, set it to whsec_$(printf %s "$KEY" | openssl base64 -A)'
    )


def load_service_settings(*, http: bool = True, **options: Any) -> ServiceSettings:
    """Settings from these options, of which None means not given. `mcp` has no use for those of `http`."""
    try:
        settings = ServiceSettings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]  # its input is left out, since a webhook's address may hold a secret
        raise InputError(f"--{str(problem['loc'][0]).replace('_', '-')}: {problem['msg']}") from None
    if settings.url and (settings.url.path != "/" or settings.url.query or settings.url.username):
        raise InputError("--url takes a scheme, a host and a port, with no path")
    if settings.on_overdue == "release" and settings.deadline is None:
        raise InputError("--on-overdue release needs a --deadline")
    if not settings.waiting_message.strip():
        raise InputError("--waiting-message is blank")
    if unknown := set(re.findall(r"\{\w*\}", settings.waiting_message)) - {"{ticket}", "{id}"}:
        raise InputError(f"--waiting-message may hold {{ticket}} and {{id}}, but not {min(unknown)}")
    if http and settings.webhook:
        signing_key(settings.webhook_secret)
    is_weak = settings.token and len(settings.token.get_secret_value()) < LEAST_SECRET
    if http and settings.is_exposed and is_weak:
        raise InputError(f"beyond loopback, HANDRAISE_TOKEN needs at least {LEAST_SECRET} characters")
    return settings
