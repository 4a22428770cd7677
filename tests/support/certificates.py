"""A private certificate authority, and a certificate from it for a server on loopback."""

import subprocess
from pathlib import Path
from typing import NamedTuple


class Certificates(NamedTuple):
    ca_file: Path
    cert_file: Path
    key_file: Path


def make_certificates(directory, names="IP:127.0.0.1,DNS:localhost"):
    """Each call makes a new authority, so one call's ca_file does not vouch for another's."""
    def issue(name, *arguments):
        subprocess.run(
            ["openssl", "req", "-config", "/dev/null", "-x509", "-days", "2", "-nodes",
             "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
             "-subj", f"/CN=e2bfs test {name}", "-keyout", f"{name}.key", "-out", f"{name}.pem",
             *arguments],
            cwd=directory, check=True, capture_output=True)

    directory.mkdir(parents=True, exist_ok=True)
    issue("ca", "-addext", "basicConstraints=critical,CA:TRUE",
          "-addext", "keyUsage=critical,keyCertSign")
    issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={names}")
    return Certificates(directory / "ca.pem", directory / "server.pem", directory / "server.key")
