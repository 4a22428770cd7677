"""Bytes that follow from their offset, for files too large to keep."""

_LINE = 64
_BLOCK = 1 << 16

# The lines of a block differ only in the offset's last four digits, so one join makes a block.
_LINE_ENDS = [b"", *((b"%04x " % low).ljust(_LINE - 13, b".") + b"\n"
                     for low in range(0, _BLOCK, _LINE))]


def pattern(offset: int, length: int) -> bytes:
    """A stretch of an endless text. Each line has 64 bytes and begins with its own offset in 16
    hexadecimal digits, so bytes from the wrong place do not pass for the right ones."""
    first, skip = divmod(offset, _BLOCK)
    blocks = range(first, (offset + length + _BLOCK - 1) // _BLOCK)
    return b"".join((b"%012x" % block).join(_LINE_ENDS) for block in blocks)[skip:skip + length]
