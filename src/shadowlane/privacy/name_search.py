"""Finding the places in a text where a credential's name may stand before its value.

`re` skips to one given character many times faster than it tries each word. So a name is found from the sign after it,
in the reversed text. Every repeat is bounded or cannot backtrack, so the time is linear.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress

from shadowlane.privacy.credential_names import IN_QUERY, LONGEST_NAME, naming
from shadowlane.privacy.pseudonyms import DIGITS

_FILLERS = " provided| supplied| given| used"

# These read from right to left, and each is kept under what a text must hold for it.
_NAME = rf"(?a:(?=[\d_-]{{0,8}}+[A-Za-z][A-Za-z_-])([\w-]{{2,{LONGEST_NAME}}}+))"
_GAP = r"""[ \t]{0,8}+(?:\]?["']\\{0,7}+)?"""
_IN_MASK = rf"(?<=\][0-9a-f]{{{DIGITS}}}:)terces"
_SHORT_CODE = r"edoc(?![\w-])(?<=[^\"'\s]=edoc)(?<![^\s&\0]{14}=edoc)"  # As each line of a log may have.
_BACKWARDS = {
    "=": re.compile(f"={_GAP}(?!{_SHORT_CODE}){_NAME}"),  # name = and ["name"] =
    # "name": and name provided:, but no time of day.
    ":": re.compile(f":(?![0-9][0-9](?::|T[0-9]))(?<![:/]:)(?!{_IN_MASK})(?:{_FILLERS[::-1]})?{_GAP}{_NAME}"),
    ">": re.compile(f">{_NAME}"),  # <name>
    "%": re.compile(f"%(?<=[Dd]3%){_NAME}"),  # name%3D
    ",": re.compile(rf""",["']{_NAME}(?=["']b?\(|(?<=--))"""),  # ('name', and '--name',
    "\n": re.compile(rf"\n[ \t\r]{{0,8}}+{_NAME}(?=(?: [A-Za-z]++)?[ \t]{{0,20}}+(?![^\n\0]))"),  # A heading
    "earer ": re.compile(r" (?<!:terces\[ )(rerae[Bb])"),  # Unless a mask follows it.
}

_OPTION = re.compile(r"--[A-Za-z][\w-]{1,60}+(?= )", re.ASCII)
# All that stands between a name and its value.
_SIGN = re.compile(
    r"""(?:\\{0,7}+["']\]?)?[ \t]{0,8}+(?:=>|:=|=(?!=)|:(?![:/]))[ \t]{0,8}+|%3[Dd]|>(?=[^<>\0]{1,200}+</)"""
    rf"""|["'],[ ]?(?=b?["'])|(?:{_FILLERS}):[ ]|[ ](?=\S)|(?=[ \t\r]{{0,8}}+\n)"""
)
_CODE = re.compile(
    rf"([\w-]++)(?!%)(?:{_SIGN.pattern})(?:(?i:\1)(?![^\s\0,;&)])"  # password=password
    r"""|(?!SecretStr\()[A-Za-z_][\w.]{0,80}+[(\[](?:\s|[^\n\0]{0,80}?["')\]])"""  # key=load(path)
    r"|(?:self|os|args|config|settings|process|env|request|req|this|user)\.)",  # token=self.token
    re.ASCII,
)


def names_in(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Where each such name starts, and the sign after it, in order. Those that code follows are left out."""
    size, backwards = len(text), text[::-1]
    names = [each.span() for each in _OPTION.finditer(text) if naming(each[0])] if "-" in text else []
    for needed, pattern in _BACKWARDS.items():
        words = needed in text and pattern.findall(backwards)
        # Most texts have none, and are spared a match for each word.
        if words and (wanted := set(filter(_may_name, set(words)))):
            matches = compress(pattern.finditer(backwards), map(wanted.__contains__, words))
            names += [(size - each.end(), size - each.start(1)) for each in matches]
    for start, end in sorted(names):
        # In a connection string, a password may look like a call.
        if (text.endswith(";", 0, start) or not _CODE.match(text, start)) and (sign := _SIGN.match(text, end)):
            yield start, sign


@lru_cache(maxsize=4096)
def _may_name(backwards: str) -> bool:
    """Whether the word names a credential in some place. It may start with the end of an escape: \\n, %26, \\u0026."""
    word = backwards[::-1]
    return any(naming(name) or name.lower() in (*IN_QUERY, "phrase") for name in (word, word[1:], word[2:], word[5:]))
