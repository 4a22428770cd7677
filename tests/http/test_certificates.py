"""Which certificates are trusted, for the API and for an https:// proxy."""

import re
import shutil
import subprocess

import pytest

from certificates import make_certificates
from proxy import Proxy
from trouble import refusal


@pytest.fixture
def trusting(certificates, tmp_path):
    """A value of each variable that trusts the test's authority, relative to where e2bfs starts."""
    (tmp_path / "trusted").mkdir()
    shutil.copy(certificates.ca_file, tmp_path / "trusted/ca.pem")
    subprocess.run(["openssl", "rehash", tmp_path / "trusted"], check=True)
    return {"SSL_CERT_FILE": "trusted/ca.pem", "SSL_CERT_DIR": "missing:home:trusted"}


@pytest.fixture
def strangers(tmp_path):
    return make_certificates(tmp_path / "strangers")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_openssls_variable_is_honoured(https_api, make_mount, trusting, variable):
    https_api.add_sandbox()
    mount = make_mount(api=https_api, env={variable: trusting[variable]}, foreground=False)

    assert mount.ids() == https_api.ids()


def test_empty_element_does_not_trust_the_working_directory(https_api, e2bfs, trusting, tmp_path):
    message = refusal(e2bfs, api=https_api, cwd=tmp_path / "trusted",
                      env={"SSL_CERT_DIR": f":{tmp_path}/home:"})

    assert "the API's TLS certificate is not trusted" in message and not https_api.requests()


def test_ca_file_overrides_both_variables(https_api, e2bfs, trusting, strangers):
    message = refusal(e2bfs, f"--ca-file={strangers.ca_file}", api=https_api, env=trusting)

    assert "the API's TLS certificate is not trusted" in message and not https_api.requests()


def test_variable_that_leads_nowhere_is_named_and_ignored(https_api, make_mount, trusting):
    https_api.add_sandbox()
    mount = make_mount(api=https_api, env={**trusting, "SSL_CERT_FILE": "missing.pem"})

    assert mount.ids() == https_api.ids()
    assert "SSL_CERT_FILE names nothing" in mount.stderr


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_certificates_under_the_mount_point_are_refused(e2bfs, trusting, tmp_path, variable):
    message = refusal(e2bfs, path=tmp_path / "trusted", env={variable: trusting[variable]})

    assert variable in message and "under the mount point" in message


@pytest.mark.parametrize("given_as", ["ca_file", "SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_https_proxy_may_have_the_private_authority(https_api, certificates, make_mount, trusting,
                                                    given_as):
    https_api.add_sandbox()
    with Proxy(https_api, certificates) as proxy:
        env = {"HTTPS_PROXY": proxy.url}
        if given_as == "ca_file":
            mount = make_mount(api=https_api, env=env, ca_file=certificates.ca_file)
        else:
            mount = make_mount(api=https_api, env={**env, given_as: trusting[given_as]})

        assert mount.ids() == https_api.ids() and proxy.heads


@pytest.mark.parametrize("culprit", ["the proxy", "the API"])
def test_untrusted_certificate_is_blamed_on_its_owner(https_api, certificates, strangers, e2bfs,
                                                      culprit):
    trusted = certificates if culprit == "the proxy" else strangers
    with Proxy(https_api, strangers) as proxy:
        message = refusal(e2bfs, f"--ca-file={trusted.ca_file}", api=https_api,
                          env={"HTTPS_PROXY": proxy.url})

    # Through such a proxy, libcurl 7.88 reports the API's certificate as a failed handshake.
    assert "TLS" in message and set(re.findall("the proxy|the API", message)) == {culprit}
    assert not https_api.requests()
