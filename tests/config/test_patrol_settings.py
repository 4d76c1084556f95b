import pytest

from rootcase.config.settings import load_settings
from rootcase.errors import UserError

MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fraud,PROD)"


def patrol_of(folder, toml):
    (folder / "rootcase.toml").write_text(toml)
    return load_settings(folder, {}).patrol


def test_a_team_changes_only_the_thresholds_that_it_names(tmp_path):
    patrol = patrol_of(
        tmp_path,
        'patrol.thresholds.min_rows = 7\n[patrol.teams.risk]\nowners = ["Risk"]\nthresholds.psi = 0.1',
    )
    theirs = patrol.thresholds_for(MODEL, ["urn:li:corpGroup:risk"])
    assert (theirs.psi, theirs.min_rows) == (0.1, 7)
    assert patrol.thresholds_for(MODEL, ["urn:li:corpGroup:growth"]) == patrol.thresholds


@pytest.mark.parametrize(
    ("toml", "told"),
    [
        ('patrol.mutes = [{reason = "x"}]', "patrol.mutes.0.until"),
        ("patrol.mutes = [{until = 2030-01-01}]", "patrol.mutes.0.reason"),
        ('patrol.mutes = [{until = 20300101, reason = "x"}]', "such as 2030-01-31"),
        ('patrol.mutes = [{until = 2030-01-01, reason = "x", table = "t"}]', "asset, detector, column"),
        ("patrol.thresholds.pis = 1", "psi"),
        ('patrol.severity.drift = "low"', "schema_drift"),
        ('patrol.teams.risk.owner = "x"', "owners, assets"),
        ('patrol.teams.risk.severity.skew = "low"', "needs `owners` or `assets`"),
        ("patrol.every_minutes = 0.001", "at least a second"),
    ],
)
def test_a_mistake_is_named(tmp_path, toml, told):
    with pytest.raises(UserError, match=told):
        patrol_of(tmp_path, toml)
