"""Passwords in cameras' addresses.

Each is swapped for *** as it comes in, from the command line or a rig, and is put back only to
connect. So no log, message, report or saved file can hold one.
"""

import os
import re
from urllib.parse import quote, unquote

MASK = "***"
VARIABLE = "PVD_CAMERA_PASSWORD"
# People type passwords as they are, so one runs to the last @. Some cameras take it in the path.
_LOGIN = re.compile(r"(?i)(?<=://)([^:/\s]*):(.+)@")
_IN_PATH = re.compile(r"(?i)([?&/_;](?:pass(?:word|wd)?|pwd|token)=)[^&]+")
_USER = re.compile(rf"(?<=://)([^:/]+)(?::{re.escape(MASK)})?@")

_as_given: dict[str, str] = {}


def is_stream(address: str) -> bool:
    return address.lower().startswith(("rtsp://", "rtsps://"))


def conceal(text: str) -> str:
    """Return an address, or a setting that ends in one, without its password."""
    if (scheme := re.search(r"[A-Za-z]+://", text)) is None:
        return text
    address = text[scheme.start() :]
    masked = _IN_PATH.sub(rf"\1{MASK}", _LOGIN.sub(rf"\1:{MASK}@", address))
    if masked != address:
        _as_given[masked] = address
    return text[: scheme.start()] + masked


def reveal(address: str) -> str:
    """Return the address to connect to. A password that it never had comes from `VARIABLE`."""
    if address in _as_given:
        return _LOGIN.sub(_escaped_login, _as_given[address])
    if password := quote(os.environ.get(VARIABLE, ""), safe=""):
        return _USER.sub(rf"\1:{password}@", address, count=1).replace(MASK, password)
    return address


def _escaped_login(login: re.Match[str]) -> str:
    if re.match(r"\d{2,5}/", login[2]):  # a port, and then a path with an @ in it
        return login[0]
    return "{}:{}@".format(*(quote(unquote(part), safe="") for part in login.groups()))
