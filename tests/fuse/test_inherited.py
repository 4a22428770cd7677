"""The daemon neither keeps nor depends on what it inherits from whoever starts it."""

import subprocess

import pytest

from trouble import wait_for_health


@pytest.mark.parametrize("options", [[], ["--auto-unmount"]], ids=["alone", "with its watcher"])
def test_lock_around_the_command_is_free_once_it_returns(api, e2bfs, tmp_path, options):
    api.add_sandbox()
    mount = e2bfs.mount(*options, foreground=False, wrapper=["flock", tmp_path / "lock"])

    assert subprocess.run(["flock", "--nonblock", tmp_path / "lock", "true"]).returncode == 0
    assert mount.ids() == api.ids()


def test_pipe_on_a_high_descriptor_ends_with_the_command(e2bfs):
    # run() waits for the end of its output.
    result = e2bfs.run(e2bfs.mount_point(), wrapper=["bash", "-c", 'exec "$@" 200>&1', "bash"])

    assert result.returncode == 0


@pytest.mark.parametrize("trust", [{"ca_file": "/dev/fd/7"},
                                   {"env": {"SSL_CERT_FILE": "/dev/fd/7"}}],
                         ids=["ca_file", "SSL_CERT_FILE"])
def test_files_given_as_descriptors_are_still_read_later(https_api, certificates, e2bfs, tmp_path,
                                                         trust):
    (tmp_path / "key").write_text(https_api.key)
    script = f'exec "$@" 7<{certificates.ca_file} 8<key'
    mount = e2bfs.mount(api=https_api, key_file="/dev/fd/8", lazy=True, foreground=False,
                        wrapper=["sh", "-c", script, "sh"], **trust)
    https_api.key = "e2b_" + "c" * 40
    (tmp_path / "key").write_text(https_api.key)

    wait_for_health(mount, "ok")


def test_dead_mount_is_cleared_though_signals_were_left_ignored(api, e2bfs):
    dead = e2bfs.mount()
    dead.kill()
    api.add_sandbox()

    mount = e2bfs.mount(path=dead.path, wrapper=["env", "--ignore-signal=CHLD,ALRM"])

    assert mount.ids() == api.ids()
