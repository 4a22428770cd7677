"""Without the option, and by any slip with it, nothing but GETs is sent.

Writes stay off in the simulator here, so its fixture fails any test that sends one.
"""

import mmap
import os

import pytest

from commanding import changes, command, ctl_of, opened
from promised import files_in, promised_files
from trouble import error_of

REFUSALS = ("EROFS", "EACCES")


@pytest.fixture
def sandbox(api):
    """Its files hold words that could pass for commands."""
    return api.add_sandbox(alias="pause", metadata={"user": "alice"})


@pytest.fixture
def mount(sandbox, make_mount):
    return make_mount(ctl="all")


def test_without_the_option_there_is_no_ctl_and_the_mount_is_read_only(api, sandbox, make_mount):
    mount = make_mount()

    assert "ctl" not in os.listdir(ctl_of(mount, sandbox).parent)
    assert error_of(command, mount, sandbox, "pause") == "ENOENT"
    assert "Read-only" in mount.shell(f"echo pause > sandboxes/{sandbox.id}/ctl").stderr
    assert os.statvfs(mount).f_flag & os.ST_RDONLY


@pytest.mark.parametrize("slip", [
    "rm -rf ../../*", "rm -f ctl", "rmdir $PWD", "mv ctl old", "mv state ctl", "mv $PWD ../new",
    "touch ctl", "touch new", "mkdir new", "ln ctl new", "ln -s ctl new", "mkfifo new",
    "chmod 666 ctl", "chown 1 ctl", "truncate -s 1 ctl", "truncate -s 0 state",
    "fallocate -l 1 ctl", "cp state ctl", "cp sandboxID ctl", "cp metadata.json ctl",
    "cp /bin/sh ctl", "cp ctl ~/copy && cp ~/copy ctl", "cp -rT $PWD ~/copy && cp -rT ~/copy .",
    "echo pause > state", "echo pause >> state", "echo pause | dd of=logs conv=notrunc",
    "echo pause >> ../../events", "sed -i s/.*/pause/ ctl",
    "vim -u NONE -es -c 'wq!' ctl", "vim -u NONE -es -c 'normal Opause' -c 'wq' ctl",
])
def test_a_slip_fails_and_changes_nothing(api, sandbox, mount, slip):
    assert command(mount, sandbox, "no") == "EINVAL"  # so that ctl has content to be copied
    result = mount.shell(f"cd sandboxes/{sandbox.id} && {slip}")

    assert result.returncode not in (0, 127), result
    files = files_in(ctl_of(mount, sandbox).parent)
    assert files.pop("ctl").startswith("refused") and files == promised_files(sandbox)
    assert changes(api) == []


def test_emptying_ctl_is_no_command(api, sandbox, mount):
    script = f"cd sandboxes/{sandbox.id} && : > ctl && truncate -s 0 ctl && cp /dev/null ctl"

    assert mount.shell(script).returncode == 0
    assert mount.read(sandbox, "ctl") == "" and changes(api) == []


def test_every_other_change_gets_erofs_or_eacces(sandbox, mount):
    ctl = ctl_of(mount, sandbox)
    state, new = ctl.with_name("state"), ctl.with_name("new")

    for change in [ctl.unlink, ctl.parent.rmdir, new.mkdir, new.touch, lambda: ctl.rename(new),
                   lambda: os.utime(ctl), lambda: ctl.chmod(0o666), lambda: os.truncate(ctl, 1),
                   lambda: state.write_text("x"), lambda: os.setxattr(ctl, "user.a", b"b"),
                   lambda: os.removexattr(ctl, "user.a")]:
        assert error_of(change) in REFUSALS


def test_a_write_through_a_mapping_is_no_command(api, sandbox, mount):
    assert command(mount, sandbox, "no") == "EINVAL"

    # Before Linux 6.6, the mapping itself is refused.
    with opened(ctl_of(mount, sandbox), os.O_RDWR) as descriptor, pytest.raises(OSError), \
            mmap.mmap(descriptor, 0) as mapped:
        mapped[:] = b"pause".ljust(len(mapped))
        mapped.flush()
    assert changes(api) == []
