"""A file's bytes, with gzip undone. Any other file that is not text is refused by what it is."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, BinaryIO, cast

from shadowlane.importing.jsonl import MAX_LINE_BYTES, FileError, LineError

_UNPACK = "Unpack it first, or compress it with gzip"
_SAVE = 'Save the sheet as "CSV UTF-8"'
_NOT_TEXT = {
    rb"PK\x03\x04.*(\[Content_Types\]\.xml|xl/|docProps/|\.spreadsheet)": f"a spreadsheet (.xlsx or .ods). {_SAVE}",
    rb"\xd0\xcf\x11\xe0": f"an Excel spreadsheet (.xls, or one with a password). {_SAVE}",
    rb"PK\x03\x04": "a zip archive. Unpack it first",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": f"compressed with zstd. {_UNPACK}",
    rb"\xfd7zXZ\x00": f"compressed with xz. {_UNPACK}",
    rb"BZh\d1AY&SY": f"compressed with bzip2. {_UNPACK}",
    rb"\x1f\x8b": "gzipped twice. Unpack it once",
    rb".{257}ustar(\x00|  \x00)": "a tar archive. Unpack it first",
    rb"PAR1\x15": "a Parquet file. Save it as JSON Lines",
    rb"SQLite format 3\x00": "a SQLite database. If it is a store, read it with: shadowlane export --all --store FILE",
}


def plain_name(path: PurePath) -> PurePath:
    """The name that the file had before it was gzipped."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


@contextmanager
def unpacked(stream: BinaryIO) -> Iterator[BinaryIO]:
    """The content decides, since standard input has no name. Read to the end before storing: the checksum is there."""
    start = io.BufferedReader(cast(Any, stream))  # It waits for a whole buffer, where a pipe may give one byte.
    try:
        if not start.peek().startswith(b"\x1f\x8b"):
            yield _if_text(start)
            return
        with io.BufferedReader(gzip.GzipFile(fileobj=start)) as content:
            try:
                yield _if_text(content)
            except LineError:
                content.read(MAX_LINE_BYTES)  # Damage can show as a bad line before the checksum shows it.
                raise
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        state = "cut short" if isinstance(error, EOFError) else f"damaged ({error})"
        raise FileError(f"is a gzip file that is {state}. Copy it again, once it is completely written.") from None
    finally:
        start.detach()


def _if_text(stream: "io.BufferedReader[Any]") -> BinaryIO:
    head = stream.peek()
    for signature, what in _NOT_TEXT.items():
        if re.match(signature, head, re.DOTALL):
            raise FileError(f"is {what}.")
    return stream
