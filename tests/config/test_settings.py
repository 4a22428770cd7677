"""Where the key and the server come from, and what --print-config says of them."""

import json
import os
import pwd
import re

import pytest

from harness import is_mounted
from trouble import refusal

NO_KEY = {"E2B_API_KEY": None}


def key(digit):
    return "e2b_" + digit * 40


def log_in(e2bfs, secret):
    path = e2bfs.home / ".e2b/config.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"version": 2, "projectApiKey": secret}))
    return path


def settings(e2bfs, *arguments, env=None):
    """Each setting's value and origin."""
    result = e2bfs.run("--print-config", *arguments, env=env)
    assert (result.returncode, result.stderr) == (0, "")
    lines = [re.fullmatch(r"(\w+) = (.*?)  \((.*)\)", line) for line in result.stdout.splitlines()]
    return {line[1]: (line[2], line[3]) for line in lines}


@pytest.mark.parametrize("with_file, variable, winner, source", [
    (True, key("b"), key("a"), "key_file"),
    (False, key("b"), key("b"), "E2B_API_KEY"),
    (False, None, key("c"), ".e2b/config.json"),
], ids=["key_file", "the variable", "the login"])
def test_key_file_beats_the_variable_which_beats_the_login(api, e2bfs, with_file, variable, winner,
                                                           source):
    (e2bfs.home / "key").write_text(key("a"))
    log_in(e2bfs, key("c"))
    arguments = ["--key-file", e2bfs.home / "key"] if with_file else []
    api.key = winner
    mount = e2bfs.mount(*arguments, env={"E2B_API_KEY": variable})

    assert {request.headers["x-api-key"] for request in api.requests()} == {winner}
    assert source in mount.status()["keySource"]
    assert source in settings(e2bfs, *arguments, env={"E2B_API_KEY": variable})["key"][1]


def test_a_refused_key_is_not_replaced_by_the_next_source(api, e2bfs):
    log_in(e2bfs, api.key)

    assert e2bfs.run(e2bfs.mount_point(), env={"E2B_API_KEY": key("b")}).returncode == 1
    assert {request.headers["x-api-key"] for request in api.requests()} == {key("b")}


def test_a_relative_key_file_works_daemonised(api, e2bfs):
    (e2bfs.home / "key").write_text(api.key)
    mount = e2bfs.mount(key_file="key", cwd=e2bfs.home, foreground=False, env=NO_KEY)

    # The daemon has left that directory by now, and must still find the file.
    api.key = key("b")
    (e2bfs.home / "key").write_text(api.key)
    sandbox = api.add_sandbox()

    assert os.readlink(f"/proc/{mount.status()['pid']}/cwd") == "/"
    assert sandbox.id in mount.read(sandbox, "detail.json")
    assert str(e2bfs.home / "key") in mount.status()["keySource"]


def test_api_url_beats_the_environment(api, make_api, e2bfs):
    other = make_api()
    other.add_sandbox()
    mount = e2bfs.mount(api_url=other.url)

    assert mount.ids() == other.ids() and mount.status()["apiUrl"] == other.url
    assert not api.requests()


def test_the_login_is_not_sent_to_api_url(api, e2bfs):
    log_in(e2bfs, api.key)
    path = e2bfs.mount_point()
    result = e2bfs.run("-o", f"api_url={api.url}", path, env=NO_KEY)

    assert result.returncode == 1 and "api_url" in result.stderr and "key_file" in result.stderr
    assert not api.requests() and not is_mounted(path)


def test_the_login_is_sent_to_api_url_when_named_as_key_file(api, e2bfs):
    api.add_sandbox()
    mount = e2bfs.mount(api_url=api.url, key_file=log_in(e2bfs, api.key), env=NO_KEY)

    assert mount.ids() == api.ids()


def test_the_server_is_chosen_in_the_documented_order(e2bfs):
    def server(*arguments, **env):
        env = {"E2B_API_URL": None, "E2B_DOMAIN": None, **env}
        return settings(e2bfs, *arguments, env=env)["api_url"]

    both = {"E2B_API_URL": "http://url.invalid", "E2B_DOMAIN": "domain.invalid"}
    dotenv = e2bfs.home / ".env"
    dotenv.write_text(f"E2B_API_KEY={key('a')}\nE2B_DOMAIN=file.invalid\n")

    assert server() == ("https://api.e2b.app", "default")
    assert server(E2B_DOMAIN="domain.invalid") == ("https://api.domain.invalid", "E2B_DOMAIN")
    assert server(**both) == ("http://url.invalid", "E2B_API_URL")
    assert server(f"--key-file={dotenv}", **both) == \
        ("https://api.file.invalid", "E2B_DOMAIN in key_file")
    assert server(f"--key-file={dotenv}", "--api-url=http://option.invalid", **both) == \
        ("http://option.invalid", "option")


@pytest.mark.parametrize("api_from, arguments, expected", [
    ("file", [], ("http://file.invalid", "E2B_SANDBOX_URL in key_file")),
    ("environment", [], ("http://environment.invalid", "E2B_SANDBOX_URL")),
    ("nowhere", [], ("none", "default")),
    ("file", ["--api-url=http://option.invalid"], ("none", "default")),
    ("file", ["--sandbox-url=http://option.invalid/"], ("http://option.invalid", "option")),
])
def test_sandbox_url_counts_only_from_the_source_that_named_the_api(e2bfs, api_from, arguments,
                                                                    expected):
    dotenv = e2bfs.home / ".env"
    dotenv.write_text(f"E2B_API_KEY={key('a')}\nE2B_SANDBOX_URL=http://file.invalid/\n"
                      + ("E2B_DOMAIN=file.invalid\n" if api_from == "file" else ""))
    env = {"E2B_SANDBOX_URL": "http://environment.invalid", "E2B_DOMAIN": None,
           "E2B_API_URL": None if api_from == "nowhere" else "http://api.invalid"}

    assert settings(e2bfs, f"--key-file={dotenv}", *arguments, env=env)["sandbox_url"] == expected


LOCAL = ("http://localhost:3000", "http://localhost:49983")


@pytest.mark.parametrize("env, saved, expected", [
    ({"E2B_DEBUG": "True"}, "", LOCAL),
    ({}, "E2B_DEBUG=true", LOCAL),
    ({"E2B_DEBUG": "true", "E2B_DOMAIN": "a.invalid"}, "E2B_DOMAIN=b.invalid", LOCAL),
    ({"E2B_DEBUG": "true", "E2B_SANDBOX_URL": "http://s.invalid"}, "",
     (LOCAL[0], "http://s.invalid")),
    ({"E2B_DEBUG": "true", "E2B_API_URL": "http://a.invalid"}, "", ("http://a.invalid", LOCAL[1])),
    ({"E2B_DEBUG": "true"}, "E2B_API_URL=http://a.invalid", ("http://a.invalid", "none")),
    ({"E2B_DEBUG": "true"}, "E2B_DEBUG=false", ("https://api.e2b.app", "none")),
    ({"E2B_DEBUG": "1"}, "", ("https://api.e2b.app", "none")),
])
def test_e2b_debug_means_localhost_unless_a_url_is_given(e2bfs, env, saved, expected):
    dotenv = e2bfs.home / ".env"
    dotenv.write_text(f"E2B_API_KEY={key('a')}\n{saved}\n")
    unset = dict.fromkeys(["E2B_API_URL", "E2B_DOMAIN", "E2B_SANDBOX_URL"])

    shown = settings(e2bfs, f"--key-file={dotenv}", env=unset | env)

    assert (shown["api_url"][0], shown["sandbox_url"][0]) == expected


@pytest.mark.parametrize("typed, literal, value", [
    ("--metadata=a=1,b=2", r"metadata=a=1\,b=2", "a=1,b=2"),
    ("--metadata=a = b", r"metadata=a\ =\ b", "a = b"),
    ("-ometadata=a= b", r"metadata=a=\ b", "a= b"),
])
def test_ambiguous_metadata_is_bad_usage_and_has_a_literal_spelling(e2bfs, typed, literal, value):
    assert "-o 'metadata=" in refusal(e2bfs, typed, status=2)
    assert settings(e2bfs, "-o", literal)["metadata"][0] == value


def test_own_name_after_metadata_is_accepted_only_as_mount_writes_it(e2bfs):
    typed = f"metadata=env=prod,user={pwd.getpwuid(os.getuid()).pw_name}"

    assert "metadata=user=NAME" in refusal(e2bfs, "-o", typed, status=2)
    assert settings(e2bfs, "-o", f"rw,noexec,nosuid,nodev,{typed}")["metadata"][0] == "env=prod"


def test_a_command_word_is_a_label_after_two_dashes(e2bfs):
    assert "e2bfs -- unmount" in refusal(e2bfs, "unmount", status=2)
    assert settings(e2bfs, "--", "unmount", "mnt")


@pytest.mark.parametrize("arguments", [["--template=Base, desktop"],
                                       ["--template=BASE", "-otemplate=desktop"]])
def test_templates_add_up_in_any_letter_case(api, e2bfs, arguments):
    base, desktop, _ = (api.add_sandbox(alias=alias, template_id=f"{alias}id")
                        for alias in ("base", "desktop", "other"))

    assert sorted(e2bfs.mount(*arguments).ids()) == sorted([base.id, desktop.id])


def test_a_template_may_be_named_as_its_names_file_spells_it(api, e2bfs):
    web = api.catalog.add_template("web").add_sandbox()
    api.add_sandbox(alias="base")
    name = (e2bfs.mount() / "templates/web/names").read_text().strip()

    assert name != "web" and e2bfs.mount(template=name).ids() == [web.id]


def test_bad_sandbox_url_variable_stops_only_a_mount_with_files(api, e2bfs):
    env = {"E2B_SANDBOX_URL": "localhost:3002"}
    api.add_sandbox()

    assert e2bfs.mount(env=env).ids() == api.ids()
    assert "E2B_SANDBOX_URL" in refusal(e2bfs, "--files", env=env)


def test_print_config_shows_the_defaults(e2bfs):
    shown = settings(e2bfs)
    defaults = {"api": "auto", "ttl": "2", "max_stale": "60", "timeout": "10", "poll": "off",
                "lazy": "off", "state": "all", "files": "off", "allow_wake": "off", "ctl": "off",
                "sandbox_url": "none", "list_live": "off", "uid": str(os.getuid()),
                "gid": str(os.getgid())}

    assert {name: shown[name] for name in defaults} == \
        {name: (value, "default") for name, value in defaults.items()}
    assert settings(e2bfs, "--ttl=90")["max_stale"] == ("90", "default")


def test_print_config_neither_connects_nor_mounts_nor_shows_the_key(api, e2bfs):
    path = e2bfs.mount_point()

    assert api.key[4:] not in str(settings(e2bfs, path))
    assert not api.requests() and not is_mounted(path)


def test_print_config_works_without_a_key_and_says_so(e2bfs):
    assert settings(e2bfs, env=NO_KEY)["key"][0] == "none"


def test_both_spellings_of_an_option_mean_the_same(e2bfs):
    given = {"ttl": "0.25", "timeout": "1.5", "max_stale": "inf", "api": "v2", "poll": "30",
             "state": "paused", "template": "base", "metadata": "tags=a,b", "ctl": "extend:kill",
             "sandbox_url": "http://sandbox.invalid", "uid": "7", "gid": "8", "files": "on"}
    listed = ",".join(f"{name}={value}".replace(",", r"\,") for name, value in given.items())
    long = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]

    shown = settings(e2bfs, "-o", listed)
    assert shown == settings(e2bfs, *long)
    assert {name: shown[name] for name in given} == \
        {name: (value, "option") for name, value in given.items()}
