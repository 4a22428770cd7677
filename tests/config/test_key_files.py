"""Keys and URLs as people save them: the same key, or a message that names the cause."""

import json
import os

import pytest

from simulator.service import DEFAULT_KEY as KEY
from trouble import refusal

OTHER = "e2b_" + "f" * 40
ACCESS_TOKEN = "sk_e2b_" + "9876543210" * 4
HEAD, TAIL = KEY[:24], KEY[24:]

LOGINS = {
    "oldest": {"email": "zoë@example.com", "accessToken": ACCESS_TOKEN,
               "defaultTeamApiKey": KEY, "defaultTeamId": "t"},
    "flat": {"email": "a@example.com", "accessToken": ACCESS_TOKEN, "teamName": "Zoë’s “team”",
             "teamId": "t", "teamApiKey": KEY, "defaultTeamApiKey": OTHER, "dockerProxySet": True},
    "version_1": {"version": 1, "identity": {"email": "a@example.com"}, "oauth": {"client_id": "c"},
                  "tokens": {"access_token": "a", "refresh_token": "r"}, "teamApiKey": KEY},
    "version_2": {"version": 2, "teamApiKey": OTHER, "projectName": "p", "projectApiKey": KEY},
}

SAVED = {
    "bare": KEY.encode(),
    "byte_order_mark": f"{KEY}\n".encode("utf-8-sig"),
    "utf_16": f"{KEY}\r\n".encode("utf-16"),
    "utf_16_big_endian_env": f"\ufeffE2B_API_KEY={KEY}\r\n".encode("utf-16-be"),
    "utf_16_login": json.dumps(LOGINS["flat"], ensure_ascii=False).encode("utf-16"),
    "byte_order_mark_login": json.dumps(LOGINS["version_2"]).encode("utf-8-sig"),
    "crlf": f"A=1\r\nE2B_API_KEY={KEY}\r\nB=2\r\n".encode(),
    "blanks_and_comments": f"\n# staging, Zoë's\n\n \t{KEY}  \n\n# {OTHER}\n".encode(),
    "export": f"export E2B_API_KEY={KEY}\n".encode(),
    "single_quotes": f"E2B_API_KEY='{KEY}'\n".encode(),
    "double_quotes": f' E2B_API_KEY = "{KEY}" # it\'s "ours"\n'.encode(),
    "comment_after": f"E2B_API_KEY={KEY} # production\n".encode(),
    "envrc": f"if true; then\n  export E2B_API_KEY={KEY}\nfi\n".encode(),
    "last_of_two": f"E2B_API_KEY={OTHER}\nE2B_API_KEY={KEY}\n".encode(),
    "env_in_a_fence": f"```sh\nE2B_API_KEY={KEY}\n```\n".encode(),
    "odd_sandbox_url": f"E2B_API_KEY={KEY}\nE2B_SANDBOX_URL: elsewhere\n".encode(),
    "latin_1_comment": f"# Schlüssel\nNAME=Zoë\nE2B_API_KEY={KEY} # für uns\n".encode("latin-1"),
    "exported_later": f"E2B_API_KEY={KEY}\nexport E2B_API_KEY E2B_DOMAIN\n".encode(),
    "named_in_a_value": f"E2B_API_KEY={KEY}\nWSLENV=E2B_API_KEY/u\n".encode(),
    "among_others": (f"OLD_E2B_API_KEY={OTHER}\nNAME=it's\nE2B_API_KEY={KEY}\nE2B_API_URL=\n"
                     f"E2B_API_KEY_2={OTHER}\n#E2B_API_KEY={OTHER}\n"
                     f'E2B_ACCESS_TOKEN={ACCESS_TOKEN}\nPEM="one\nE2B_API_KEY={OTHER}\n"').encode(),
}

UNUSABLE = {
    "access_token": (ACCESS_TOKEN, "access token"),
    "access_token_in_env": (f"E2B_API_KEY={ACCESS_TOKEN}\n", "access token"),
    "empty": ("", "no key"),
    "other_variables_only": (f"OPENAI_API_KEY={KEY}\n", "no key"),
    "empty_value": ("E2B_API_KEY=\n", "no key"),
    "login_without_key": (json.dumps({"accessToken": ACCESS_TOKEN}), "no key"),
    "cut_off_login": ('{"teamApiKey": "' + KEY, "cut-off"),
    "login_under_a_comment": ("// staging\n" + json.dumps(LOGINS["version_2"], indent=2),
                              "line 1 is neither a key"),
    "login_with_a_comment": ('{\n  # staging\n  "teamApiKey": "%s"\n}' % KEY, "line 2 is not"),
    "login_with_a_last_comma": ('{\n  "teamApiKey": "%s",\n}\n' % KEY, "line 3 is not valid JSON"),
    "curly_quotes": (f"A=1\nE2B_API_KEY=“{KEY}”\n", "line 2 has a curly quote"),
    "utf_16_without_a_mark": (KEY.encode("utf-16-le").decode(), "byte order mark"),
    "login_in_a_fence": (f"```json\n{json.dumps(LOGINS['version_2'])}\n```\n", "Markdown"),
    "key_in_a_fence": (f"```\n{KEY}\n```\n", "Markdown"),
    "line_break": (f"{HEAD}\n{TAIL}\n", "line break"),
    "line_break_in_env": (f"E2B_API_KEY={HEAD}\n{TAIL}\n", "line break"),
    "line_break_in_quotes": (f'E2B_API_KEY="{HEAD}\r\n{TAIL}"\n', "line break"),
    "line_break_in_login": (json.dumps({"teamApiKey": f"{HEAD}\r\nX: {TAIL}"}), "line break"),
    "space_inside": (f"{HEAD} {TAIL}\n", "space"),
    "semicolon_after": (f"E2B_API_KEY={KEY};\n", "stray character"),
    "default_for_the_domain": (f'E2B_API_KEY={KEY}\n: "${{E2B_DOMAIN:=sbx.example.test}}"\n',
                               "line 2 sets an E2B_ variable"),
    "unexpanded_domain": (f"E2B_API_KEY={KEY}\nE2B_DOMAIN=${{E2B_DOMAIN:-x}}\n", "not expanded"),
    "nul": (f"E2B_API_KEY={KEY}\n\0E2B_DOMAIN=sbx.example.test\n", "line 2 is neither UTF-8"),
    "unexpanded_variable": ("E2B_API_KEY=${SECRET}\n", "not expanded"),
}


def keys_sent(api):
    return {request.headers.get("x-api-key") for request in api.requests()}


def assert_no_secret_in(message):
    assert "0123456789" not in message and "9876543210" not in message


@pytest.mark.parametrize("form", SAVED)
def test_key_file_gives_the_same_key_however_it_was_saved(api, make_mount, tmp_path, form):
    (tmp_path / "key").write_bytes(SAVED[form])

    make_mount(key_file="key", env={"E2B_API_KEY": OTHER}).ids()

    assert keys_sent(api) == {KEY}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", LOGINS)
def test_every_shape_of_login_gives_its_key(api, e2bfs, shape, indent):
    (e2bfs.home / ".e2b").mkdir()
    (e2bfs.home / ".e2b/config.json").write_bytes(
        json.dumps(LOGINS[shape], indent=indent, ensure_ascii=False).encode())

    e2bfs.mount(env={"E2B_API_KEY": ""}).ids()

    assert keys_sent(api) == {KEY}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_status_has_the_teams_name_as_the_login_spells_it(make_mount, tmp_path, encoding):
    name = 'Zoë’s “team” \\ "Зура"\u00a0👩\n'
    login = {"teamName": "old", "teamApiKey": OTHER, "projectName": name, "projectApiKey": KEY}
    (tmp_path / "key").write_bytes(json.dumps(login, ensure_ascii=False).encode(encoding))

    assert make_mount(key_file="key").status()["team"] == name


def test_team_is_named_only_while_the_key_is_the_logins(e2bfs):
    (e2bfs.home / ".e2b").mkdir()
    (e2bfs.home / ".e2b/config.json").write_text(json.dumps(LOGINS["flat"]))

    assert e2bfs.mount(env={"E2B_API_KEY": None}).status()["team"] == LOGINS["flat"]["teamName"]
    assert e2bfs.mount().status()["team"] is None


@pytest.mark.parametrize("value", [f"{KEY}\r", f" {KEY}\n", f'"{KEY}"'])
def test_variable_may_keep_what_its_file_had_around_the_key(api, make_mount, value):
    make_mount(env={"E2B_API_KEY": value}).ids()

    assert keys_sent(api) == {KEY}


def test_key_file_may_be_a_pipe_from_a_password_manager(api, make_mount):
    wrapper = ["bash", "-c", f'exec "$@" --key-file=<(sleep 0.1; echo {KEY})', "bash"]

    make_mount(wrapper=wrapper, env={"E2B_API_KEY": OTHER}, foreground=False).ids()

    assert keys_sent(api) == {KEY}


@pytest.mark.parametrize("form", UNUSABLE)
def test_unusable_key_file_is_explained_without_its_contents(api, e2bfs, tmp_path, form):
    text, cause = UNUSABLE[form]
    (tmp_path / "key").write_text(text)

    message = refusal(e2bfs, "--key-file=key")

    assert cause in message and str(tmp_path / "key") in message
    assert_no_secret_in(message)
    assert not api.requests()


@pytest.mark.parametrize("form", ["access_token", "line_break"])
def test_unusable_variable_is_explained_without_its_value(api, e2bfs, form):
    text, cause = UNUSABLE[form]

    message = refusal(e2bfs, env={"E2B_API_KEY": text})

    assert cause in message and "E2B_API_KEY" in message
    assert_no_secret_in(message)
    assert not api.requests()


@pytest.mark.parametrize("make, cause", [
    pytest.param(lambda path: None, "No such file", id="missing"),
    pytest.param(os.mkdir, "Is a directory", id="directory"),
    pytest.param(os.mkfifo, "no key was written", id="fifo_without_writer"),
])
def test_key_file_that_is_no_file_is_explained(e2bfs, tmp_path, make, cause):
    make(tmp_path / "key")

    assert cause in refusal(e2bfs, "--key-file=key", "--timeout=0.2")


@pytest.mark.parametrize("option, status, cause", [
    ("-ocolour=blue", 2, "unknown option colour"),
    ("-ottl=abc", 2, "bad value for ttl"),
    (f"--api-key={KEY}", 2, "no option takes the key"),
    (f"-o{KEY}", 2, "unknown option"),
    (f"--ttl={KEY}", 2, "bad value for ttl"),
    (f"--key-file={KEY}", 1, "cannot be read"),
    (KEY, 2, "looks like a key"),
])
def test_bad_option_is_named_without_echoing_a_secret(api, e2bfs, option, status, cause):
    message = refusal(e2bfs, option, status=status)

    assert cause in message
    assert_no_secret_in(message)
    assert not api.requests()


@pytest.mark.parametrize("prefix, ending", [("", "/"), ("/e2b/api", ""), ("/e2b", "/\r")])
def test_url_may_have_a_path_prefix_and_a_trailing_slash(make_api, make_mount, prefix, ending):
    server = make_api(prefix=prefix)
    sandbox = server.add_sandbox()

    mount = make_mount(env={"E2B_API_URL": server.url + ending})

    assert mount.ids() == [sandbox.id]
    assert sandbox.id in mount.read(sandbox, "detail.json")


@pytest.mark.parametrize("prefix", ["", "/e2b"])
def test_url_that_ends_in_v2_is_refused_and_not_taken_for_an_old_server(make_api, e2bfs, prefix):
    # Its "/sandboxes" is the paged route, whose first page would pass for the whole fleet.
    server = make_api(prefix=prefix)
    server.populate(running=150)

    assert "/v2" in refusal(e2bfs, env={"E2B_API_URL": server.url + "/v2"})


@pytest.mark.parametrize("domain", ["e2b.localhost", "https://e2b.localhost/"])
def test_domain_may_be_pasted_and_an_empty_url_is_unset(e2bfs, domain):
    result = e2bfs.run("--print-config", env={"E2B_API_URL": "", "E2B_DOMAIN": domain})

    assert "api_url = https://api.e2b.localhost  (E2B_DOMAIN)" in result.stdout


def test_server_in_an_env_file_beats_the_environment(api, make_api, make_mount, tmp_path):
    server = make_api()
    sandbox = server.add_sandbox()
    (tmp_path / ".env").write_text(f'E2B_API_URL="{server.url}/" # ours\r\nE2B_API_KEY={KEY}\r\n')

    assert make_mount(key_file=".env").ids() == [sandbox.id]
    assert not api.requests()


@pytest.mark.parametrize("line", ["declare -x E2B_API_URL={}", "export A=1 E2B_API_URL={}",
                                  "E2B_API_URL: {}", "set -x E2B_API_URL {}"])
def test_server_line_that_is_not_understood_is_never_passed_over(e2bfs, make_api, tmp_path, line):
    server = make_api()
    (tmp_path / ".env").write_text(f"E2B_API_KEY={KEY}\n{line.format(server.url)}\n")

    result = e2bfs.run("--print-config", "--key-file=.env")

    if result.returncode == 0:
        assert f"api_url = {server.url} " in result.stdout
    else:
        assert str(tmp_path / ".env") in result.stderr


@pytest.mark.parametrize("through", ["mnt", "link"])
@pytest.mark.parametrize("option", ["key_file", "token_file", "ca_file"])
def test_file_under_the_mount_point_is_refused(api, e2bfs, tmp_path, certificates, option, through):
    (tmp_path / "mnt").mkdir()
    (tmp_path / "link").symlink_to("mnt")
    contents = {"key_file": KEY, "token_file": api.token,
                "ca_file": certificates.ca_file.read_text()}
    (tmp_path / "mnt/file").write_text(contents[option])
    team = [f"--team-id={api.team_id}"] if option == "token_file" else []

    message = refusal(e2bfs, "-o", f"{option}={through}/file", *team, path=tmp_path / "mnt")

    assert option in message and "mount point" in message
