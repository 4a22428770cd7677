"""The .deb and meson install each give a whole e2bfs that needs nothing from the checkout."""

import re
import shlex

import pytest

from harness import ROOT

CHECKOUT = shlex.quote(str(ROOT))


def assert_installed(machine, prefix):
    machine.sh(f"mount -t tmpfs hidden {CHECKOUT}")

    def as_user(script):
        return machine.sh(f"PATH={prefix}/bin:$PATH; {script}", "alice")

    assert as_user("command -v e2bfs") == f"{prefix}/bin/e2bfs\n"
    listed = as_user("mkdir e2b; e2bfs e2b; ls e2b/sandboxes; fusermount3 -u e2b")
    assert sorted(listed.split()) == machine.api.ids()

    assert as_user("realpath $(man -w e2bfs)").startswith(f"{prefix}/share/man/man1/e2bfs.1")
    assert "-F _e2bfs" in as_user("set +eu; source /usr/share/bash-completion/bash_completion\n"
                                  "_completion_loader e2bfs; complete -p e2bfs")
    # Debian's fish looks under /usr/local only when this is set, as on a desktop.
    assert "--lazy" in as_user("export XDG_DATA_DIRS=/usr/local/share:/usr/share\n"
                               "fish -c 'complete -C \"e2bfs --la\"'")
    unit = as_user("cat $(systemd-analyze --user unit-paths | sed 's|$|/e2bfs.service|') || true")
    assert f'ExecStart="{prefix}/bin/e2bfs"' in unit


def zsh_completer(machine):
    return machine.sh("zsh -fc 'autoload compinit; compinit -D; echo $_comps[e2bfs]'", "alice")


def test_package_mounts_and_lists_away_from_the_checkout(packaged_machine):
    assert_installed(packaged_machine, "/usr")
    assert zsh_completer(packaged_machine) == "_e2bfs\n"


def test_package_depends_on_the_libraries_fusermount_and_certificates(bare_machine, package):
    depends = bare_machine.sh(f"dpkg-deb --field {package} Depends").strip().split(", ")

    names = sorted(re.match(r"[a-z-]+", name)[0] for name in depends)
    assert names == ["ca-certificates", "fuse", "libc", "libcjson", "libcurl", "libfuse"]
    assert "fuse3" in depends


def test_package_has_the_version_of_its_binary(packaged_machine):
    version = packaged_machine.sh("dpkg-query -W -f '${Version}' e2bfs")

    assert packaged_machine.sh("e2bfs --version").split()[:2] == ["e2bfs", version]


def test_package_belongs_to_root_and_is_removed_without_a_trace(packaged_machine):
    listed = packaged_machine.sh("dpkg -L e2bfs | grep e2bfs").split()
    modes = packaged_machine.sh(f"stat -c '%U %a' {' '.join(listed)}").splitlines()
    assert sorted(modes) == ["root 644"] * 5 + ["root 755"]
    assert packaged_machine.sh("dpkg --verify e2bfs") == ""

    packaged_machine.sh("dpkg --no-triggers --remove e2bfs")

    assert packaged_machine.attempt(f"ls -d {' '.join(listed)}").stdout == ""


@pytest.mark.timeout(400)
def test_clone_installs_with_only_a_compiler_meson_and_the_three_libraries(bare_machine):
    machine = bare_machine
    machine.sh(f"""
        git config --global safe.directory '*'
        git clone -q {shlex.quote(ROOT.as_uri())} /run/clone
        rm -f /usr/include/cmocka*.h /usr/lib/*/pkgconfig/cmocka.pc /usr/lib/*/libcmocka*
        mkdir tools
        ln -s $(which cc ar as ld meson ninja pkg-config sh rm) tools
        (PATH=$PWD/tools; cd /run/clone; meson setup build && meson install -C build)
        """, timeout=360)
    machine.sh("chown -R alice /run/clone")
    machine.sh("cd /run/clone; meson configure build --prefix ~/.local; meson install -C build",
               "alice")
    machine.sh("rm -r /run/clone")

    assert_installed(machine, "/run/home/alice/.local")
    machine.sh("rm -r e2b .local", "alice")
    assert_installed(machine, "/usr/local")
    assert zsh_completer(machine) == "_e2bfs\n"
