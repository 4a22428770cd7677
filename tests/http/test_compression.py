"""Replies may come gzipped, and the limits count what they decode to."""

import gzip
import json

from trouble import FINAL, listing_error, wait_for_health

GZIPPED = {"Content-Encoding": "gzip", **FINAL}


def test_gzipped_reply_is_asked_for_and_read(api, make_mount):
    sandbox = api.add_sandbox()
    body = gzip.compress(json.dumps([sandbox.row()]).encode())
    api.fail("raw", body=body, headers=GZIPPED)

    assert make_mount().ids() == [sandbox.id]
    assert {request.headers["accept-encoding"] for request in api.requests()} == {"gzip"}


def test_size_limit_counts_decoded_bytes(api, make_mount):
    api.fail("raw", body=gzip.compress(b"[" + b" " * (256 << 20) + b"]", 1), headers=GZIPPED)
    mount = make_mount(lazy=True, timeout=40)

    assert listing_error(mount) == "EIO"
    assert "size limit of 256 MiB" in mount.status()["lastError"]


def test_reply_that_is_not_the_gzip_it_claims_is_an_error_that_passes(api, make_mount):
    with api.fail("raw", body=b"[]" + b" " * 100, headers=GZIPPED):
        mount = make_mount(lazy=True)

        assert listing_error(mount) == "EIO"
        assert "cannot be decompressed" in mount.status()["lastError"]
    wait_for_health(mount, "ok")
