"""From a failed dbt run to an issue and a draft pull request, through the command line."""

from support.cli import rootcase
from support.fake_github import TOKEN, FakeGitHub, Refusal


def test_investigate_opens_one_issue_and_one_draft_through_an_outage(shop):
    (shop.root / "rootcase.toml").write_text('[github]\nproject_path = "dbt"\n')
    sources = [path for path in (shop.root / "models").rglob("*") if path.is_file()]
    files = {f"dbt/{path.relative_to(shop.root).as_posix()}": path.read_bytes() for path in sources}
    with FakeGitHub(files) as hub:
        hub.lost[3] = Refusal(502, "Bad Gateway")
        ran = rootcase("investigate", "--json", cwd=shop.root, expect=1, env=hub.env, afresh=True)

    (incident,), (issue,), (pull,) = ran.json["incidents"], hub.issues, hub.pulls
    assert hub.requests[2][0] == "POST" and not hub.comments
    assert "raw.customers" in issue["title"] and incident["id"] in issue["body"]
    assert pull["draft"] and "passes after" in pull["body"]
    patched = hub.files(pull["head"]["ref"])
    assert [path for path in patched if patched[path] != files[path]] == ["dbt/models/order_lines.sql"]
    assert b"{{ source('raw', 'customers') }}" in patched["dbt/models/order_lines.sql"]
    assert "@example.com" not in str(hub.requests) and TOKEN not in ran.stdout + ran.stderr
    assert set(incident["links"].values()) == {issue["html_url"], pull["html_url"]}
