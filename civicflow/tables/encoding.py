"""Turns a text file into UTF-8. An encoding is named by a byte-order mark or the user, and never guessed."""

import codecs

import pyarrow as pa

from civicflow.errors import InputError


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return a file's text in UTF-8, or refuse it with the first line that its encoding cannot read."""
    if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) or content[:4] == codecs.BOM_UTF32_BE:
        encoding = "utf-32" if content[:4] in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE) else "utf-16"
    elif text_start(content) or (encoding and codecs.lookup(encoding).name == "utf-8"):
        encoding = None  # A mark stays, since cutting it off would copy the whole file.
    remedy = "Save it as UTF-8, or name its encoding in the option encoding, such as"
    try:
        if encoding or not _is_utf8(content):
            content = str(content, encoding or "utf-8").encode()
    except UnicodeError as error:
        line = content[: getattr(error, "start", 0)].count(b"\n") + 1
        raise InputError(
            f"line {line} is not {encoding or 'UTF-8'} text.\n{remedy} windows-1252 (Western) or "
            "windows-1251 (Cyrillic)."
        ) from None
    if 4 * content[:200].count(b"\0") > len(content[:200]):
        raise InputError(f"it is not a table, or not UTF-8 text.\n{remedy} utf-16-le.")
    return content


def text_start(content: bytes) -> int:
    """Return where UTF-8 text begins: after its byte-order mark, if it has one."""
    return len(codecs.BOM_UTF8) * (content[:3] == codecs.BOM_UTF8)


def _is_utf8(content: bytes) -> bool:
    """Let Arrow check the bytes in place, which is several times quicker than decoding them."""
    bounds = pa.array([0, len(content)]).buffers()[1]
    try:
        pa.LargeStringArray.from_buffers(1, bounds, pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
