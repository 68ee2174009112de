"""Finding email addresses and IPv6 addresses."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv6Address

import regex

from shadowlane.privacy.found import Found

# These scripts put no space between an address and the sentence around it, so a change of script ends the address.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
_SPACED = rf"[\w--[{_UNSPACED}]]"
_JOINT = r"(?:\.|(?<!\b[bfru])['’])"  # As in o'neil, but not the quote of b'...'.
# Matched backwards from the @. Neither part can cross another @, so the time is linear.
_LOCAL = regex.compile(
    rf"""(?rV1)"[^"@\n,:]{{1,64}}"|(?:[\w+\-]|(?<=\w)\.)*[{_UNSPACED}]|(?:{_SPACED}|[+\-]|(?<={_SPACED}){_JOINT})++"""
)
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_DOMAIN = regex.compile(
    rf"(?V1)(?:[\w\-]{{1,63}}+\.){{1,8}}(?:xn--[a-z0-9\-]++|{_LETTER}{{2,24}}+|[{_UNSPACED}]{{2,6}})"
)
_FILE = re.compile(r"[0-9.]+x?\.(?:png|jpe?g|gif|svg|webp|js|css|tgz)")  # logo@2x.png
_AT = re.compile("@")

_COLONS = re.compile(r":(?=[0-9A-Fa-f]{0,4}:)[0-9A-Fa-f:.]++")
_FIRST_GROUP = re.compile(r"(?<![A-Za-z0-9])[0-9A-Fa-f]{1,4}\Z")
_FULL_GROUP = re.compile(r"[0-9A-Fa-f]{4}:")  # Every address in use has one, and `a::b` or `[1::2]` has not.


def emails(text: str) -> Iterator[Found]:
    for at in _AT.finditer(text):
        # Not concurrent, since giving up the interpreter lock costs a thread switch.
        domain = _DOMAIN.match(text, at.end(), concurrent=False)
        if domain and not _FILE.fullmatch(domain[0]) and (local := _LOCAL.match(text, 0, at.start(), concurrent=False)):
            name = local[0].lstrip("_-") or local[0]
            value = unicodedata.normalize("NFC", f"{name}@{domain[0]}".lower())
            yield Found(at.start() - len(name), domain.end(), "email", value)


def ipv6(text: str) -> Iterator[Found]:
    for match in _COLONS.finditer(text):
        start, end = match.span()
        if first := _FIRST_GROUP.search(text, max(start - 4, 0), start):
            start = first.start()
        elif not text.startswith("::", start):
            start += 1  # The colon of "ip:".
        written = text[start:end].rstrip(".")
        if len(written) > 52 or not _FULL_GROUP.search(written) or not re.search("[0-9]", written):
            continue
        for reading in (written, written.rpartition(":")[0]):  # A colon or a port may follow.
            with suppress(ValueError):
                yield Found(start, start + len(reading), "ip", f"{int(IPv6Address(reading)):x}")
                break
