"""Ask, on whether one asset depends on another."""

import re

import pytest
from ask_questions.grocer import ASSETS
from ask_questions.stored import asking

UP, DOWN = "stg_orders", "daily_revenue"
PATH = "stg_orders → fct_orders → daily_revenue"
# Each asks whether D depends on U.
ASKED = {
    "en": """Does D depend on U? | does D still rely on U | Is U upstream of D? | Is D downstream from U?
        | Does U feed D? | Does U feed into D? | Does D use U? | Is U used by D? | Is U read by D?
        | Is D built from U? | Is D fed by U? | Is D based on U? | Is D dependent on U?
        | Is U a source of D? | Is U a dependency of D? | Does D come from U?
        | Does D get its data from U? | Does U affect D? | Does data flow from U to D?
        | Is U used to build D? | Hi, can you tell me if the D table reads U?""",
    "es": """¿Depende D de U? | ¿D depende de U? | ¿U alimenta a D? | ¿Alimenta U a D? | ¿D usa U?
        | ¿Se alimenta D de U? | ¿Está U aguas arriba de D? | ¿D está aguas abajo de U? | ¿Se usa U en D?
        | ¿Es U una fuente de D? | ¿D se basa en U? | ¿Es U usada por D? | ¿D se calcula a partir de U?""",
    "fr": """D dépend-il de U ? | Est-ce que D dépend de U ? | U alimente-t-elle D ?
        | Est-ce que D utilise U ? | U est-il en amont de D ? | D est-elle en aval de U ?
        | D est-il alimenté par U ? | U est-elle utilisée par D ? | U est-il utilisé par D ?
        | U est une source de D ? | D vient de U ?""",
    "de": """Hängt D von U ab? | Ist D von U abhängig? | Ist D abhängig von U? | Speist U D? | Nutzt D U?
        | Verwendet D U? | Wird U von D verwendet? | Wird U von D genutzt? | Wird D von U gespeist?
        | Wird D von U beliefert? | Ist U D vorgelagert? | Ist U eine Quelle von D? | Fließt U in D ein?
        | Baut D auf U auf? | Kommt D aus U? | Sag mir, ob D von U abhängt | Liegt U upstream von D?""",
    "zh-Hans": """D 依赖 U 吗 | D是否依赖于U | D 依不依赖 U | U 是 D 的上游吗 | D 在 U 的下游吗
        | D 的上游有 U 吗 | U 给 D 提供数据吗 | U 流向 D 吗 | U 被 D 使用吗 | D 受 U 影响吗
        | D 是由 U 生成的吗 | D 来自 U 吗 | D 是基于 U 构建的吗 | U 会影响 D 吗""",
}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    answer = asking(tmp_path_factory.mktemp("grocer"))

    def ask(text, **more):
        found = answer({"text": text, **more})
        return found | {"answer": re.sub(r" \((snowflake|looker)\)", "", found["answer"])}

    return ask


def about(text, up=UP, down=DOWN):
    return re.sub(r"\b[UD]\b", lambda found: up if found[0] == "U" else down, text.strip(), flags=re.ASCII)


@pytest.mark.parametrize(
    ("language", "yes", "no"),
    [
        ("en", "Yes", "No"),
        ("es", "Sí", "No"),
        ("fr", "Oui", "Non"),
        ("de", "Ja", "Nein"),
        ("zh-Hans", "是", "否"),
    ],
)
def test_it_is_answered_in_the_right_direction_with_the_path(ask, language, yes, no):
    for text in ASKED[language].split("|"):
        right, reverse = (ask(about(text, *ends)) for ends in ((UP, DOWN), (DOWN, UP)))
        for answer, word in ((right, yes), (reverse, no)):
            assert (answer["intent"], answer["language"]) == ("depends", language), text
            assert answer["answer"].splitlines()[1].startswith(word), text
            assert PATH in answer["answer"], text


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (
            "Does payroll depend on stg_orders?",
            ["No. The catalog has no lineage from stg_orders to payroll."],
        ),
        ("Does stg_orders feed fct_orders directly?", ["Yes: stg_orders → fct_orders"]),
        ("Does stg_orders feed daily_revenue directly?", [f"No, only through other assets: {PATH}"]),
        ("Does fct_orders feed Executive Revenue?", ["Yes: fct_orders → daily_revenue → Executive Revenue"]),
    ],
)
def test_what_it_says(ask, text, lines):
    assert ask(text)["answer"].splitlines()[1:] == lines


@pytest.mark.parametrize(
    "text",
    [
        "Does D not depend on U?",
        "Does D only depend on U?",
        "Does D depend on U on Tuesdays?",
        "Does D depend on U and payroll?",
        "Does U feed D and use payroll?",
        "Does D have a dependency on U?",
        "Does D trace back to U?",
        "Does D source from U?",
        "Does D feed on U?",
        "Is U fed into D?",
        "Does U depend on U?",
        "Does D depend on orders?",
        "Does D depend on U.coupon_code?",
        "Does D depend on unicorns?",
        "¿Usa D U?",
        "¿U se carga en D?",
        "U a un impact sur D ?",
        "Hängt D von U und payroll ab?",
    ],
)
def test_what_it_cannot_read_whole_is_declined(ask, text):
    assert not ask(about(text))["understood"]


def test_either_end_may_be_what_was_spoken_of_and_a_follow_up_does_not_guess_the_end(ask):
    spoken = ask(f"Who owns {DOWN}?")["context"]
    for text, more in (
        (f"Does it depend on {UP}?", {"context": spoken}),
        (f"Does {UP} feed it?", {"context": spoken}),
        (f"Does this table use {UP}?", {"asset": ASSETS[DOWN].urn}),
    ):
        assert ask(text, **more)["answer"].endswith(f"Yes: {PATH}"), text

    last = ask(f"Does {UP} depend on {DOWN}?")["context"]
    assert ask("And the other way round?", context=last)["answer"].endswith(f"Yes: {PATH}")
    for text in ("And payroll?", "Who owns it?", "Does it feed payroll?"):
        assert not ask(text, context=last)["understood"], text
