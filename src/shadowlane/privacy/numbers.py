"""Finding payment cards and their codes, IBANs, social security numbers, phone numbers and IPv4 addresses."""

import re
from collections.abc import Iterator
from functools import cache

import phonenumbers
from stdnum import iban, luhn, numdb

from shadowlane import forks
from shadowlane.privacy.found import Cue, Found

# Every repeat below is bounded or cannot backtrack, so the time is linear.
_RUN = re.compile(r"[0-9][0-9\s.()/-]{6,}+")
_START = r"(?<![A-Za-z0-9])(?<![0-9]\.)"
_END = r"(?![A-Za-z0-9]|\.[0-9])"
_ALONE_START, _ALONE_END = rf"{_START}(?<![A-Z0-9]-)", rf"{_END}(?!-[0-9])"  # Not a part of ORD-123-456-7890-1.
_GAP = r"[\s.-]{1,3}"

_CARD = re.compile(
    rf"{_START}(?=((?:[3-6][0-9]|2[2-7])[0-9]{{2}}(?:[0-9]{{11,12}}|(?:{_GAP}[0-9]{{4}}){{2}}{_GAP}[0-9]{{3,4}}"
    rf"|{_GAP}[0-9]{{6}}{_GAP}[0-9]{{5}}))(?![A-Za-z0-9]|\.[0-9]{{1,3}}(?![0-9])))"
)
_LONG_NUMBER = re.compile(
    rf"{_START}(?:[0-9]{{13,19}}|[0-9]{{4}}(?:{_GAP}[0-9]{{3,6}}+){{2,4}}+(?:{_GAP}[0-9](?![0-9/]))?){_END}"
)
_CODE = re.compile(rf"{_START}(?:((?:0[1-9]|1[0-2]) ?/ ?(?:20)?[0-9]{{2}})(?!/)|[0-9]{{3,8}}){_END}")
_SSN = re.compile(rf"{_ALONE_START}[0-9]{{3}}([ .-]?)[0-9]{{2}}\1[0-9]{{4}}{_ALONE_END}")
_ISSUED_SSN = re.compile(r"(?!000|666|9)...[ -](?!00)..[ -](?!0000)")
_IPV4 = re.compile(rf"{_START}[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}{_END}")
_GROUPS = r"[0-9]{1,15}+(?:[ .()/-]{1,3}[0-9]{1,12}+){0,8}"
_PRICE = r"[0-9]{1,15}+\.[0-9]{1,2}+(?![0-9]|\.[0-9])"
_INTERNATIONAL = re.compile(rf"{_START}(?:\+ ?\(?|00(?=[0-9]{{1,3}}[ -]))(?=[1-9])(?!{_PRICE})({_GROUPS})")
_AMERICAN = re.compile(
    rf"{_ALONE_START}(?:1[ .-]?(?=\()|1[ .-])?(?:\([2-9][0-9]{{2}}\)[ -]?[0-9]{{3}}[ .-]?"
    rf"|[2-9][0-9]{{2}}([ .-])[0-9]{{3}}(?:\1|-))[0-9]{{4}}{_ALONE_END}"
)
_NATIONAL = re.compile(rf"{_START}(?<!\+)(?:\((?=[0-9]{{2,5}}\)))?{_GROUPS}(?![A-Za-z0-9:])")
_DATE_OR_PRICE = re.compile(
    r"(?:19|20)\d\d([./-])\d\d?\1\d\d?(?!\d)|\d\d?([./-])\d\d?\2(?:19|20)\d\d(?!\d)|[\d ]+\.\d\d?\Z"
)
_IBAN = re.compile(r"[0-9](?<=(?<![A-Za-z0-9])[A-Za-z]{2}[0-9])(?=([0-9](?:[\s-]?[A-Za-z0-9]){11,30}))")
_DIGITS, _NO_DIGITS, _ALPHANUMERIC = re.compile("[0-9]+"), re.compile("[^0-9]+"), re.compile("[A-Za-z0-9]")
_PRODUCT = re.compile(r"(?:\b[A-Z][A-Za-z]+/|[=~<>]=)\Z")  # Chrome/120.0.0.0, or a pinned requirement.

_SAYS_PHONE = Cue("(?:tele|cell)?phone|tel|telefon|tel[eé]fono|téléphone|mobile|handy|fax|whatsapp|call me|电话|手机")
_SAYS_CARD = Cue(
    "(?:credit|debit|bank)?[ _-]?card|cc|ccn|pan|visa|mastercard|maestro|amex|unionpay|diners|(?:kredit)?karten?|卡号"
)
_SAYS_CODE = Cue(
    r"cv[vcn]2?|cav2|csc|pin(?:[ _-]?code)?|t?otp|card[ _-]?verification"
    r"|(?:security|card|verification|one[ _-]?time|mfa|2fa)[ _-]?code"
)
_SAYS_EXPIRY = Cue("exp(?:iry|ires|iration)?(?:[ _-]?date)?|valid[ _-]?thru")
_CODE_STEMS = ("cv", "cav", "csc", "pin", "otp", "verification", "code", "exp", "thru")
_ALTERNATIVE = re.compile(r",? (?:or|oder|ou|o) \(?")
_SAYS_SSN = Cue("ssn|itin|social[ _-]?security")
_SAYS_IBAN = Cue("iban")
_SAYS_ORDER = Cue("order|invoice|sku|part|tracking|ticket|serial")
_SAYS_VERSION = Cue("version|ver|v|build|release|firmware|section|clause|chapter")


def numbers(text: str, field: str) -> Iterator[Found]:
    yield from _ibans(text, field)
    phone_end = None
    for run in _RUN.finditer(text):
        window = max(run.start() - 3, 0), run.end() + 2
        yield from _cards(text, window)
        yield from _named_cards(text, window, field)
        yield from _ssns(text, window, field)
        yield from _ipv4(text, window, field)
        offered = phone_end is not None and _ALTERNATIVE.fullmatch(text, phone_end, run.start()) is not None
        phones = [*_international_phones(text, window), *_national_phones(text, window, field, named=offered)]
        phone_end = max((each.end for each in phones), default=None)
        yield from phones


def names_number(field: str) -> bool:
    """Whether a number may be found under this key that is not found without it."""
    return may_name_code(field) or any(
        cue.before("", 0, field) for cue in (_SAYS_PHONE, _SAYS_CARD, _SAYS_SSN, _SAYS_IBAN)
    )


def may_name_code(words: str) -> bool:
    """A quick test, which spares nearly every text the search for one."""
    return any(map(words.lower().__contains__, _CODE_STEMS))


def codes(text: str, field: str) -> Iterator[Found]:
    """Security codes, PINs and a card's expiry. Nothing but its name tells one from any other short number."""
    for match in _DIGITS.finditer(text) if may_name_code(field) or may_name_code(text) else ():
        start = match.start()
        if may_name_code(text[start - 40 : start] if start >= 40 else f"{field} {text[:start]}"):
            code = _CODE.match(text, start)
            if code and (_SAYS_EXPIRY if code[1] else _SAYS_CODE).before(text, start, field):
                yield Found(*code.span(), "code", code[0])


def _cards(text: str, window: tuple[int, int]) -> Iterator[Found]:
    for match in _CARD.finditer(text, *window):
        digits = _NO_DIGITS.sub("", match[1])
        if (len(digits) == 16 or digits.startswith(("34", "37"))) and luhn.is_valid(digits):
            yield Found(*match.span(1), "card", digits)


def _named_cards(text: str, window: tuple[int, int], field: str) -> Iterator[Found]:
    """With any checksum, since a card's number with one digit mistyped still gives the card away."""
    if (match := _LONG_NUMBER.search(text, *window)) and _SAYS_CARD.before(text, match.start(), field):
        digits = _NO_DIGITS.sub("", match[0])
        if 13 <= len(digits) <= 19 and (luhn.is_valid(digits) or not any(_cards(text, window))):
            yield Found(*match.span(), "card", digits)


def _ssns(text: str, window: tuple[int, int], field: str) -> Iterator[Found]:
    for match in _SSN.finditer(text, *window):
        plausible = _ISSUED_SSN.match(match[0]) and not _SAYS_ORDER.before(text, match.start(), field)
        if plausible or _SAYS_SSN.before(text, match.start(), field):
            yield Found(*match.span(), "ssn", _NO_DIGITS.sub("", match[0]))


def _ipv4(text: str, window: tuple[int, int], field: str) -> Iterator[Found]:
    for match in _IPV4.finditer(text, *window):
        start, parts = match.start(), [int(part) for part in match[0].split(".")]
        if max(parts) < 256 and not (
            _SAYS_VERSION.before(text, start, field) or _PRODUCT.search(text, max(start - 20, 0), start)
        ):
            yield Found(*match.span(), "ip", ".".join(map(str, parts)))


def _international_phones(text: str, window: tuple[int, int]) -> Iterator[Found]:
    """Other numbers may follow a phone number, so the longest start that is in use wins."""
    for match in _INTERNATIONAL.finditer(text, *window):
        digits, readings = "", []
        for group in _DIGITS.finditer(text, *match.span(1)):
            digits += group[0]
            if 7 <= len(digits) <= 16 and (number := _parsed(digits)):
                written = text[match.start(1) : group.end()]
                valid = _is_valid(number)
                # Without a plus it may be any number, and with one dot a signed amount.
                plain = match[0][0] == "+" and written.count(".") != 1
                if (valid or plain) and not _DATE_OR_PRICE.match(written):
                    value = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
                    readings.append((valid, group.end(), value))
        if readings:
            _, end, value = max(readings)
            yield Found(match.start(), end, "phone", value)


def _national_phones(text: str, window: tuple[int, int], field: str, *, named: bool) -> Iterator[Found]:
    american = False
    for match in _AMERICAN.finditer(text, *window):
        digits = "1" + _NO_DIGITS.sub("", match[0])[-10:]
        plausible = match[1] != " " or ((number := _parsed(digits)) and _is_valid(number))
        if plausible and not _SAYS_ORDER.before(text, match.start(), field):
            american = True
            yield Found(*match.span(), "phone", f"+{digits}")
    if not american and (first := _NATIONAL.search(text, *window)):
        digits = _NO_DIGITS.sub("", first[0])
        possible = len(digits) >= 7 and not _DATE_OR_PRICE.match(first[0])
        if possible and (named or _SAYS_PHONE.before(text, first.start(), field)):
            as_american = re.fullmatch("1?([2-9][0-9]{9})", digits)
            yield Found(*first.span(), "phone", f"+1{as_american[1]}" if as_american else digits)


@forks.hold_off()  # A country's rules are imported at their first use, under a lock.
def _is_valid(number: phonenumbers.PhoneNumber) -> bool:
    return phonenumbers.is_valid_number(number)


@forks.hold_off()
def _parsed(digits: str) -> phonenumbers.PhoneNumber | None:
    """The phone number, if its length is possible in its country."""
    try:
        number = phonenumbers.parse(f"+{digits}")
    except phonenumbers.NumberParseException:
        return None
    possible = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    return number if possible else None


def _ibans(text: str, field: str) -> Iterator[Found]:
    for match in _IBAN.finditer(text):
        start = match.start() - 2
        if not (length := _iban_length(text[start : start + 2].upper())):
            continue
        characters = list(_ALPHANUMERIC.finditer(text, start, match.end(1)))[:length]
        end, value = characters[-1].end(), "".join(each[0] for each in characters).upper()
        whole = len(value) == length and not _ALPHANUMERIC.match(text, end)
        if whole and (iban.is_valid(value, check_country=False) or _SAYS_IBAN.before(text, start, field)):
            yield Found(start, end, "iban", value)


@cache
def _iban_length(country: str) -> int | None:
    layout = numdb.get("iban").info(country)[0][1].get("bban")  # Such as 8!n10!n.
    return 4 + sum(map(int, _DIGITS.findall(layout))) if layout else None
