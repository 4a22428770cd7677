"""Gzip for replies, as a proxy in front of the API would add it."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from .messages import Reply, Request

_GZIP_FRAMING = 16 + zlib.MAX_WBITS


def gzipped(request: Request, reply: Reply) -> Reply:
    """Leaves the reply as it is unless the client asks for gzip."""
    if "gzip" not in request.headers.get("accept-encoding", "") or reply.status == 204:
        return reply
    headers = {**reply.headers, "Content-Encoding": "gzip"}
    headers.pop("Content-Length", None)
    if reply.chunks is None:
        return replace(reply, headers=headers, body=b"".join(_compress([reply.body])))
    return replace(reply, headers=headers, chunks=_compress(reply.chunks))


def _compress(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(1, wbits=_GZIP_FRAMING)
    for chunk in chunks:
        yield compressor.compress(chunk) + compressor.flush(zlib.Z_SYNC_FLUSH)
    yield compressor.flush()
