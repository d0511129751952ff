"""Where notices go: Slack, Teams, email, and whatever else Apprise reaches. A channel's URL is a secret."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from pydantic import SecretStr

from handraise import extras
from handraise.errors import InputError

if TYPE_CHECKING:
    from apprise import Apprise

SEND_SECONDS = 30
WHY = "`apprise -vv -b test URL` says why"
"""Apprise's own account of a failure may quote the URL, so it is never passed on."""
_NAMED = re.compile(r"([\w.@+,-]+)=(.*)", re.S)


class Paragraph(NamedTuple):
    text: str
    link: str = ""


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    """The same in every process, and of no use for finding the URL."""
    name: str
    """For logs and pages."""
    people: tuple[str, ...]
    """Whose tickets it is for. Empty for a shared one."""
    _apprise: "Apprise" = field(repr=False)
    _takes_text: bool

    def send(self, title: str, paragraphs: Sequence[Paragraph]) -> bool:
        """Apprise escapes text for each service. A chat's markup has links only if they come as HTML."""
        # Some chats call everyone for "@channel", even in plain text.
        inert = [(text.replace("@", "@\N{ZERO WIDTH SPACE}"), link) for text, link in paragraphs]
        if self._takes_text:
            body = "\n\n".join(f"{text}\n{link}".strip() for text, link in inert)
        else:
            anchors = [link and f' <a href="{escape(link)}">{escape(link)}</a>' for _, link in inert]
            body = "".join(f"<p>{escape(text)}{a}</p>" for (text, _), a in zip(inert, anchors, strict=True))
        form = "text" if self._takes_text else "html"
        with self._apprise.notify(body, title, body_format=form, timeout=SEND_SECONDS) as result:
            return bool(result)


def channels_of(entries: Sequence[SecretStr]) -> list[Channel]:
    """Each entry is a URL, or `NAME,NAME=URL`. Entries with one URL make one channel."""
    extras.require("notify", "--notify")
    from apprise import Apprise, AppriseAsset

    apprise_log = logging.getLogger("apprise")  # its messages may quote a URL
    apprise_log.propagate = False
    asset = AppriseAsset(app_id="Handraise", app_desc="Handraise", image_url_mask="", image_url_logo="")
    found: dict[str, Channel] = {}
    for number, entry in enumerate(entries, 1):
        named = _NAMED.fullmatch(text := entry.get_secret_value())
        url, people = (named[2], tuple(filter(None, named[1].split(",")))) if named else (text, ())
        if (service := Apprise.instantiate(url, asset)) is None:
            raise InputError(
                f"Apprise cannot use --notify entry {number}; `apprise --dry-run -vv URL` says why"
            )
        if earlier := found.get(url):
            people = people and earlier.people and tuple(dict.fromkeys((*earlier.people, *people)))
        # A mail password may be a weak one, so the hash is slow.
        id = hashlib.scrypt(url.encode(errors="replace"), salt=b"channel", n=2**13, r=8, p=1, dklen=16).hex()
        name = f"--notify entry {number} ({service.service_name})"
        found[url] = Channel(
            id, name, people, Apprise(service, asset), service.resolve_format("text") == "text"
        )
    return list(found.values())
