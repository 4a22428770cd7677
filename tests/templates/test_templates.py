"""templates/ and templates.tsv: what they show, what they cost, and how they fail."""

import itertools
import os
import subprocess
import time

import pytest

from harness import wait_until
from promised import files_in
from simulator import MISSING, format_time, parse_time
from simulator.catalog import NO_BUILD
from simulator.catalog_routes import CALLS
from simulator.listing import encode_token
from simulator.missing import ANSWERS
from trouble import FINAL, error_of

CREATED = parse_time("2026-08-01T09:00:00.123456Z")
TEAM_WIDE = ["metrics.tsv", "snapshots.tsv", "templates", "templates.tsv", "volumes.tsv"]


def routes_asked(api):
    return sorted(request.route for request in api.requests() if request.route in CALLS)


def test_a_template_has_a_file_for_each_field(api, mount):
    web = api.catalog.add_template("web", "site", created_ns=CREATED, spawn_count=41)

    assert files_in(mount / "templates" / web.id) == {
        "buildCount": "1\n", "buildID": f"{web.builds[0].id}\n", "buildStatus": "ready\n",
        "cpuCount": "2\n", "createdAt": "2026-08-01T09:00:00.123456Z\n", "diskSizeMB": "10240\n",
        "envdVersion": "0.6.13\n", "lastSpawnedAt": "", "memoryMB": "512\n",
        "names": "acme/web\nacme/site\n", "public": "false\n", "spawnCount": "41\n",
        "templateID": f"{web.id}\n", "updatedAt": "2026-08-01T09:00:00.123456Z\n"}


def test_a_template_that_was_never_built_shows_what_the_service_sends(api, mount):
    template = api.catalog.add_template(built=False, overrides={"public": MISSING})

    files = files_in(mount / "templates" / template.id)
    assert [files[name] for name in ("buildID", "buildStatus", "envdVersion", "names", "public")] \
        == [f"{NO_BUILD}\n", "waiting\n", "", "", ""]


def test_the_table_has_a_line_for_each_template_in_order_of_id(api, mount):
    api.catalog.add_template(id="b", created_ns=CREATED, built=False)
    api.catalog.add_template("web", "site", id="a", created_ns=CREATED - 10**9, spawn_count=41,
                             last_spawned_ns=parse_time("2026-08-20T10:00:00.9Z"))

    lines = (mount / "templates.tsv").read_text().splitlines()
    assert lines == [line.replace(" ", "\t") for line in (
        "templateID names buildStatus spawnCount lastSpawnedAt createdAt cpuCount memoryMB "
        "diskSizeMB",
        "a acme/web,acme/site ready 41 2026-08-20T10:00:00Z 2026-08-01T08:59:59Z 2 512 10240",
        "b - waiting 0 - 2026-08-01T09:00:00Z 0 0 0")]


def test_only_the_teams_own_templates_are_there(api, mount):
    web, snapshot = api.catalog.add_template("web"), api.catalog.add_snapshot("saved")

    assert mount.ids("templates") == [web.id]
    for name in (api.add_sandbox().template_id, "base", snapshot.id, "saved", ".git"):
        assert error_of(os.stat, mount / "templates" / name) == "ENOENT"


def test_an_alias_is_a_link_that_is_not_listed(api, mount):
    web = api.catalog.add_template("web")

    assert os.readlink(mount / "templates/web") == web.id
    assert (mount / "templates/web/templateID").read_text() == f"{web.id}\n"
    assert mount.ids("templates") == [web.id]


def test_text_from_the_api_stays_text(api, mount):
    odd = api.catalog.add_template(overrides={"names": ["x\ty\nz", api.key, 7, None]})

    assert not (mount / "templates/other").exists()
    assert (mount / "templates" / odd.id / "names").read_text().splitlines()[0] == "x\\ty\\nz"
    header, line = (mount / "templates.tsv").read_text().splitlines()
    assert line.count("\t") == header.count("\t") and api.key not in line


def test_a_field_is_one_line_that_is_safe_on_a_terminal(api, mount):
    odd = api.catalog.add_template(overrides={"envdVersion": "1\n\x1b[2J\0"})

    assert (mount / "templates" / odd.id / "envdVersion").read_bytes() == (
        b"1\\n\\u001b[2J\\u0000\n")


def test_tags_are_opened_by_name(api, mount):
    web = api.catalog.add_template("web", created_ns=CREATED)
    newer = web.add_build(tag="canary", created_ns=CREATED + 10**9)

    assert (mount / "templates/web/tags.tsv").read_text() == (
        f"tag\tbuildID\tcreatedAt\ncanary\t{newer.id}\t2026-08-01T09:00:01Z\n"
        f"default\t{web.builds[0].id}\t2026-08-01T09:00:00Z\n")


def test_list_live_lists_what_costs_a_request(api, make_mount):
    web = api.catalog.add_template("web")
    plain, listing = make_mount(), make_mount(list_live=True)

    def added(directory):
        return sorted(set(listing.ids(directory)) - set(plain.ids(directory)))

    assert added("templates/web") == ["builds", "tags.tsv"]
    assert added(f"templates/web/builds/{web.builds[0].id}") == ["logs", "reason"]
    assert "metrics.tsv" in added(".")


def test_every_page_is_read_even_if_a_template_is_made_meanwhile(api, mount):
    ids = sorted(api.catalog.add_template().id for _ in range(250))
    api.after(lambda request: api.catalog.add_template(), route="templates")

    assert mount.ids("templates") == ids
    assert len((mount / "templates.tsv").read_text().splitlines()) == 251
    assert routes_asked(api) == ["templates"] * 3


def test_a_list_stops_when_its_reader_has_left_and_the_next_reader_goes_on(api, mount):
    ids = sorted(api.catalog.add_template().id for _ in range(350))

    with api.hold(route="templates", skip=1) as held:
        with subprocess.Popen(["cat", mount / "templates.tsv"]) as reader:
            held.wait()
            reader.kill()
        time.sleep(1.5)
    time.sleep(0.5)
    assert len(api.requests("templates")) == 2

    assert mount.ids("templates") == ids
    assert len(api.requests("templates")) == 4


def test_nothing_is_fetched_until_it_is_read_and_a_walk_costs_one_list_of_each_kind(api,
                                                                                    make_mount):
    mount = make_mount(ttl=30)
    for _ in range(5):
        api.catalog.add_template()
    assert mount.shell("ls && ls -R sandboxes by-* && cat status.json").returncode == 0
    assert routes_asked(api) == []

    assert mount.shell("grep -r ready . && find -L . -ls").returncode == 0
    assert routes_asked(api) == ["snapshots", "templates", "volumes"]


def test_a_glob_over_tags_reads_ahead_within_the_quota(api, mount):
    for _ in range(20):
        api.catalog.add_template()
    api.limit_as_in_production()
    api.latency = 0.1

    assert mount.shell("cat templates/*/tags.tsv").stdout.count("default\t") == 20
    asked = api.requests("tags")
    assert [request.status for request in asked] == [200] * 20
    assert any(later.started < earlier.ended for earlier, later in zip(asked, asked[1:]))


def test_the_live_files_of_a_template_that_has_just_been_deleted_do_not_exist(api, mount):
    web = api.catalog.add_template()
    mount.ids("templates")
    api.catalog.delete(web)

    assert error_of((mount / "templates" / web.id / "tags.tsv").read_text) == "ENOENT"
    assert error_of(os.listdir, mount / "templates" / web.id / "builds") == "ENOENT"


@pytest.mark.parametrize("fault, page, error", [
    (500, 1, "EIO"), (500, 2, "EIO"), (403, 1, "EACCES"), ("object", 1, "EIO"),
    ("repeating_token", 2, "EIO"), (404, 2, "EOPNOTSUPP")])
def test_a_failure_is_an_error_and_leaves_the_sandboxes_healthy(api, mount, fault, page, error):
    ids = sorted(api.catalog.add_template().id for _ in range(150))

    with api.fail(fault, route="templates", headers=FINAL,
                  when=lambda request: ("nextToken" in request.query) == (page == 2)):
        assert error_of(os.listdir, mount / "templates") == error
        assert error_of((mount / "templates.tsv").read_text) == error
        assert error_of((mount / "templates" / ids[0] / "names").read_text) == error
        assert mount.ids() == []
        assert mount.status()["health"] == "ok" and mount.status()["lastError"]
    assert wait_until(lambda: mount.ids("templates"), ignoring=OSError) == ids
    assert mount.status()["lastError"] is None


@pytest.mark.parametrize("id, name", [
    ("python3.12", "python3.12"), ("Ü b?c#d:e", "Ü b?c#d:e"), ("a/b%2F\n", "a%2Fb%252F%0A"),
    ("x" * 300, None)], ids=["dot", "url", "escaped", "long"])
def test_an_id_may_be_any_text(api, mount, id, name):
    template = api.catalog.add_template("web", id=id)
    build = template.add_build(status="building")
    build.log("RUN make")
    build.fail("exit status 1")

    listed, = mount.ids("templates")

    assert listed == name or (name is None and "%~" in listed)
    assert os.readlink(mount / "templates/web") == listed
    directory = mount / "templates" / listed
    assert (directory / "templateID").read_text() == id.replace("\n", "\\n") + "\n"
    assert build.id in (directory / "tags.tsv").read_text()
    assert "exit status 1" in (directory / "builds" / build.id / "reason").read_text()
    assert "RUN make" in (directory / "builds" / build.id / "logs").read_text()


@pytest.mark.parametrize("id, name", [("..", "%2E%2E"), ("", "%")])
def test_an_id_that_no_url_can_hold_is_listed_and_leads_to_no_other_route(api, mount, id, name):
    api.catalog.add_template(overrides={"templateID": id})

    assert mount.ids("templates") == [name]
    assert (mount / "templates" / name / "buildStatus").read_text() == "ready\n"
    assert error_of((mount / "templates" / name / "tags.tsv").read_text) == "EOPNOTSUPP"
    assert {request.route for request in api.requests()} <= {"list", "templates"}


@pytest.mark.parametrize("row", [b"{}", b"null", b'"web"', b'{"templateID":["a"]}'])
def test_one_odd_row_is_left_out_and_logged_once(api, make_mount, row):
    api.fail("raw", route="templates", body=b'[{"templateID":"a"},%s,{"templateID":7}]' % row)
    mount = make_mount(ttl=0)

    wait_until(lambda: mount.ids("templates") and len(api.requests("templates")) > 1)

    assert mount.ids("templates") == ["7", "a"]
    assert mount.stderr.count("left out 1 of the rows") == 1


def test_rows_of_another_shape_do_not_pass_for_an_empty_list(api, mount):
    api.fail("raw", route="templates", body=b'[{"id":"a"},{"id":"b"}]')

    assert error_of(os.listdir, mount / "templates") == "EIO"
    assert "templates route has a templateID" in mount.status()["lastError"]


def test_a_403_for_one_template_says_nothing_of_the_key(api, mount):
    moved, kept = api.catalog.add_template(), api.catalog.add_template()
    mount.ids("templates")
    moved.own = False

    assert error_of((mount / "templates" / moved.id / "tags.tsv").read_text) == "EACCES"
    status = mount.status()
    assert status["health"] == "ok" and "E2B_API_KEY" not in status["lastError"]
    assert "default" in (mount / "templates" / kept.id / "tags.tsv").read_text()


@pytest.mark.parametrize("answer", ANSWERS)
def test_an_older_server_lists_its_templates_on_the_older_route(api, mount, answer):
    web = api.catalog.add_template("web", overrides={"names": MISSING})
    api.lack_route("templates", answer)

    assert mount.ids("templates") == [web.id]
    assert (mount / "templates/web/names").read_text() == "web\n"
    api.catalog.add_template()
    wait_until(lambda: len(mount.ids("templates")) == 2)
    assert len(api.requests("templates")) == 1


def test_an_alias_in_the_teams_namespace_comes_before_a_bare_one(api, mount):
    for id, name in (("a", "web"), ("b", "acme/web"), ("c", "web")):
        api.catalog.add_template(id=id, overrides={"names": [name]})

    assert os.readlink(mount / "templates/web") == "b"


def test_pages_that_never_end_are_an_error(api, mount):
    numbers = itertools.count()
    fault = api.fail("headers", route="templates")
    api.after(lambda request: fault.headers.update({"X-Next-Token": encode_token(
        format_time(CREATED), str(next(numbers)), False)}), route="templates")

    assert error_of(os.listdir, mount / "templates") == "EFBIG"


def test_a_server_without_the_routes_has_none_of_these(api, make_mount):
    api.add_sandbox()
    api.compatible = True
    mount = make_mount(team_id=api.team_id)

    assert mount.ids("templates") == []
    for table in ("templates.tsv", "snapshots.tsv", "volumes.tsv"):
        assert (mount / table).read_text().count("\n") == 1
    assert mount.status()["lastError"] is None
    assert error_of((mount / "metrics.tsv").read_text) == "EOPNOTSUPP"


@pytest.mark.parametrize("option", [{"metadata": "user=alice"}, {"template": "web"}], ids=str)
def test_a_filter_hides_what_describes_the_whole_team(api, make_mount, option):
    api.catalog.add_template("web")
    mount = make_mount(list_live=True, **option)

    assert [name for name in TEAM_WIDE if (mount / name).exists() or name in mount.ids(".")] == []
    assert "by-volume" in mount.ids(".")
    assert set(make_mount(list_live=True, state="running").ids(".")) >= set(TEAM_WIDE)


def test_a_list_of_one_page_is_fresh_to_ttl(api, mount):
    web = api.catalog.add_template("web")
    assert (mount / "templates/web/buildStatus").read_text() == "ready\n"
    assert mount.ids("templates/web/builds") == [web.builds[0].id]

    web.add_build(status="building")

    wait_until(lambda: (mount / "templates/web/buildStatus").read_text() == "building\n", 4)
    wait_until(lambda: len(mount.ids("templates/web/builds")) == 2, 4)


def test_a_long_list_does_not_grow_old_while_its_reader_waits_for_another(api, mount):
    web, *_ = [api.catalog.add_template() for _ in range(101)]
    ids = [web.add_build().id for _ in range(900)][::30]
    api.fail("delay", route="template", seconds=1.05)
    directory = mount / "templates" / web.id

    for id in ids:
        assert (directory / "builds" / id / "status").read_text() == "ready\n"
        assert (directory / "buildStatus").read_text() == "ready\n"
    assert routes_asked(api) == ["template"] * 10 + ["templates"] * 2


def test_after_ten_seconds_a_long_list_is_read_anew_unless_ttl_is_longer_or_the_api_fails(
        api, make_mount):
    old = api.catalog.add_template("web")
    for _ in range(100):
        api.catalog.add_template()
    api.catalog.add_volume("data")
    short, long = make_mount(), make_mount(ttl=3600)
    volumes = (short / "volumes.tsv").read_text()
    assert os.readlink(long / "templates/web") == os.readlink(short / "templates/web") == old.id
    old.aliases, new = (), api.catalog.add_template("web")
    fault = api.fail(500, route="volumes", headers=FINAL)

    wait_until(lambda: (short / "templates/web/templateID").read_text() == f"{new.id}\n", 20,
               interval=0.1)

    assert new.id not in long.ids("templates") and len(api.requests("templates")) == 3 * 2
    assert (short / "volumes.tsv").read_text() == volumes and fault.hits
