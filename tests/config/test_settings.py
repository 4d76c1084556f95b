import pytest

from rootcase.config.settings import SECRETS, VARIABLES, load_settings
from rootcase.errors import UserError


def test_the_home_folder_ignores_itself(tmp_path):
    home = load_settings(tmp_path, {}).ensure_home()

    assert home == tmp_path / ".rootcase"
    assert (home / ".gitignore").read_text() == "*\n"


def test_the_environment_wins_over_the_file_and_secrets_stay_hidden(tmp_path):
    text = 'home = "state"\n[temporal]\naddress = "file:1"\nnamespace = "data"\n'
    (tmp_path / "rootcase.toml").write_text(text, encoding="utf-16")
    env = {"TEMPORAL_ADDRESS": "env:2", "TEMPORAL_NAMESPACE": "", "ANTHROPIC_API_KEY": "hunter2\n"}

    settings = load_settings(tmp_path, env)

    assert (settings.temporal.address, settings.temporal.namespace) == ("env:2", "data")
    assert settings.home == tmp_path / "state"
    assert settings.llm.api_key.get_secret_value() == "hunter2"
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize(
    ("text", "env", "message"),
    [
        ("[llm]\nmodle = 'x'", {}, r"`llm\.modle` is not a setting.*model, base_url"),
        ("[serch]", {}, "`serch` is not a setting.*search"),
        ("[llm]\napi_key = 'x'", {}, "is a secret.*ANTHROPIC_API_KEY"),
        ("[search]\nmax_queries = 0", {}, r"`search\.max_queries` is not valid.*greater than 0"),
        ("[warehouse]\nmemory_limit = 'lots'", {}, "such as .4GB"),
        ("llm = 1", {"ANTHROPIC_API_KEY": "x"}, r"written \[llm\]"),
        ("\n[llm", {}, "not valid TOML"),
        ("", {"TEMPORAL_TLS": "maybe"}, "^TEMPORAL_TLS is not valid"),
        ("home = '.'", {}, "holds the project"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, env, message):
    (tmp_path / "rootcase.toml").write_text(text)

    with pytest.raises(UserError, match=message):
        load_settings(tmp_path, env)


@pytest.mark.parametrize("table", ["slack", "server", "store", "memory", "temporal", "catalog"])
def test_a_misspelt_setting_is_offered_no_secret_in_its_place(tmp_path, table):
    (tmp_path / "rootcase.toml").write_text(f"[{table}]\ntokn = 'x'")
    with pytest.raises(UserError, match="The ones here are") as refused:
        load_settings(tmp_path, {})

    offered = str(refused.value).rpartition("are: ")[2].rstrip(".").split(", ")
    assert not {f"{table}.{name}" for name in offered} & {VARIABLES[name] for name in SECRETS}
