"""The simulator gives the replies that were recorded from the real envd.

The recording has read requests only, so none is left out. envd's calls that write (POST /files,
MakeDir, Move and Remove) are neither recorded nor simulated.
"""

import gzip
import http.client
import json
import os
from pathlib import Path
from urllib.parse import unquote

import pytest

from simulator import Simulator, parse_time
from simulator.guest import SandboxProxy

RECORDING = json.loads(Path(os.environ["CONFORMANCE_EXCHANGES"]).read_text(encoding="utf-8"))
EXCHANGES = {exchange["name"]: exchange for exchange in RECORDING["exchanges"]}


def sparse(item):
    tail = item["tail_text"].encode()
    hole = item["size"] - len(tail)
    return lambda offset, length: (
        tail[max(0, offset - hole):max(0, offset + length - hole)].rjust(length, b"\0"))


def make(files, path, item):
    if item.get("sparse"):
        return files.huge(path, item["size"], sparse(item))
    return {
        "dir": lambda: files.mkdir(path),
        "file": lambda: files.write(path, item["text"]),
        "symlink": lambda: files.symlink(path, item["target"]),
        "fifo": lambda: files.fifo(path),
        "socket": lambda: files.socket(path),
        "char": lambda: files.device(path),
        "block": lambda: files.device(path, block=True),
    }[item["kind"]]()


def build(files, fixture):
    users = {user["uid"]: user["name"] for user in fixture["users"]}
    made = []
    for item in fixture["tree"]:
        path = item.get("path") or unquote(item["path_percent_encoded"], errors="surrogateescape")
        made.append((make(files, path, item), fixture["defaults"] | item))
    # Only now, because making a file changes its directory's mtime.
    for node, item in made:
        node.owner, node.group = (users.get(item[key], str(item[key])) for key in ("uid", "gid"))
        node.mtime_ns, node.xattrs = parse_time(item["mtime"]), item.get("xattrs", {})
        if item["kind"] != "symlink":
            usual = item["dir_mode" if item["kind"] == "dir" else "other_mode"]
            node.mode = int(item.get("mode", usual), 8)


@pytest.fixture
def recorded():
    """A proxy, and its sandbox with the files on which the recording was made."""
    with Simulator() as api, SandboxProxy(api) as proxy:
        sandbox = api.add_sandbox(envd_access_token=RECORDING["fixture"]["token"])
        build(proxy.files(sandbox), RECORDING["fixture"])
        yield proxy, sandbox
    assert not api.errors


def replay(proxy, sandbox, request):
    """The reply, in the form that the recording has."""
    body = json.dumps(request["json"]).encode() if "json" in request else b""
    headers = {**request["headers"], "Content-Length": len(body), "E2b-Sandbox-Id": sandbox.id,
               "E2b-Sandbox-Port": 49983}
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=20)
    try:
        connection.putrequest(request["method"], f"{request['path']}?{request['query']}",
                              skip_accept_encoding=True)
        for name, value in headers.items():
            connection.putheader(name, value)
        connection.endheaders(body)
        response = connection.getresponse()
        headers, body = dict(response.headers), response.read()
    finally:
        connection.close()

    is_json, is_gzip = "json" in headers.get("Content-Type", ""), "Content-Encoding" in headers
    text = (gzip.decompress(body) if is_gzip else body).decode()
    unrecorded = ["Date"] + (["Content-Length", "Transfer-Encoding"] if is_json or is_gzip else [])
    return {"status": response.status,
            "headers": {name: value for name, value in headers.items() if name not in unrecorded},
            **({"json": json.loads(text)} if is_json else {"text": text})}


def without(value, names):
    if not isinstance(value, dict):
        return value
    return {name: without(inner, names) for name, inner in value.items() if name not in names}


def check(proxy, sandbox, exchange):
    volatile = exchange.get("volatile", [])
    assert without(replay(proxy, sandbox, exchange["request"]), volatile) == \
        without(exchange["response"], volatile)


@pytest.mark.parametrize("name", EXCHANGES)
def test_status_headers_and_body_are_the_real_envds(recorded, name):
    check(*recorded, EXCHANGES[name])


def test_a_reply_that_is_off_by_a_nanosecond_fails_the_check(recorded):
    proxy, sandbox = recorded
    exchange = EXCHANGES["stat file"]
    proxy.files(sandbox).node(exchange["request"]["json"]["path"]).mtime_ns += 1
    with pytest.raises(AssertionError):
        check(proxy, sandbox, exchange)
