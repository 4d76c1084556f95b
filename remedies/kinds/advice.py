"""Names the test or model that has to follow sound data, where no patch can be written for it."""

from rootcase.cases.models.finding import Cause
from rootcase.cases.wording import label, listed
from rootcase.remedies.draft import Draft

_OPERATORS = {
    "fan_out": "Change the join in {}",
    "tie": "Break the tie in {}",
    "coarse_grain": "Change the key of the test {}",
    "rounding": "Allow for rounding in the test {}",
    "history_rows": "Read only the current rows of {}",
}


def checks_of(cause: Cause) -> list[str]:
    """Those that it was replayed on, or else the one that it was traced from."""
    return [replay.check for replay in cause.replays] or cause.path[-1:]


def on_code(cause: Cause) -> Draft:
    if cause.kind in _OPERATORS:
        title, assets = _OPERATORS[cause.kind].format(label(cause.asset)), [cause.asset]
    else:
        assets = checks_of(cause) or [cause.asset]
        title = f"Change {listed([label(each) for each in assets], 3)} to allow for the new data"
    in_model = assets[0].startswith(("model.", "snapshot.", "source.", "seed."))
    return Draft("patch_model" if in_model else "update_test", title, "", assets)


def on_models(models: list[str]) -> Draft:
    names = listed([label(model) for model in models], 3)
    draft = Draft("patch_model", f"Handle the new value in {names}", "", models)
    return draft.without_patch("only a person can say how the model should treat the value")
