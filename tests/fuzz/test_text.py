"""Masking and escaping, on awkward text."""

import html
import re

import duckdb
from markdown_it import MarkdownIt

from rootcase.cases.scrub import scrub
from rootcase.connectors.datahub.incidents import aspect
from rootcase.connectors.github import markdown
from rootcase.connectors.slack import blocks
from rootcase.warehouse.privacy.redaction import Literals, compared_strings, redact_error
from rootcase.warehouse.sql.text import literal
from support.fuzzing import PIECES, Unjudged, fuzz, reworded, text

MARKUP = "see [a](b) <b>c</b> **d** _e_ `f` ![g](h) <!channel> &amp; @all #12 ~~i~~"
FAILING = (
    *(f"cast(v as {kind})" for kind in ("int", "date", "decimal(4,1)", "uuid", "json", "int[]", "interval")),
    *("strptime(v, '%Y')", "error(v)", "timezone(v, now())", "date_part(v, now())", "cast(v as enum('a'))"),
)


def test_an_error_about_a_value_never_quotes_it():
    echoes = (
        *PIECES,
        " Binder Error: ",
        "\nLINE 1:",
        "' to INT32",
        "' to ",
        " when casting from source column ",
    )
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as db:

        def make(rng):
            around = ["".join(rng.choices(echoes, k=rng.randrange(3))) for _ in range(2)]
            return rng.choice(FAILING), "canary".join(around).encode(errors="replace").decode()

        def check(given):
            try:
                db.execute(f"select {given[0]} from (select unnest([?]) as v)", [given[1]]).fetchall()
            except duckdb.Error as error:
                assert "canary" not in redact_error(str(error))
            else:
                raise Unjudged

        fuzz(make, check, 200)


def test_a_compared_value_is_found_and_masked_however_it_is_quoted():
    def check(value):
        sql = f"select 1 from t where email in ('x', {literal(value)})"
        literals = Literals()
        literals.hold(compared_strings(sql), "email")
        assert "canary" not in literals.mask(sql)

    fuzz(lambda rng: f"{text(rng)}canary{text(rng)}", check, 100)


def test_an_address_or_number_is_masked_wherever_it_stands():
    values = ("canary@example.com", "+44 20 7946 0958", "4111 1111 1111 1111")

    def check(given):
        before, value, after = given
        assert value not in scrub(f"{before} {value}, {after}")

    fuzz(lambda rng: (text(rng), rng.choice(values), text(rng)), check, 300)


def test_text_stays_text_in_markdown():
    parser = MarkdownIt("commonmark").enable("strikethrough")

    def kinds(made):
        return {part.type for token in parser.parse(made) for part in token.children or [token]}

    def check(given):
        plain = {"paragraph_open", "paragraph_close", "text"}
        assert kinds(f"Cause: {aspect.markdown(given)}") <= plain
        assert kinds(f"Cause: {markdown.prose(given)} {markdown.code(given)}") <= plain | {"code_inline"}
        assert [token.type for token in parser.parse(markdown.block(given, "sql"))] == ["fence"]

    fuzz(lambda rng: reworded(rng, MARKUP) + text(rng), check, 200)


def test_text_stays_text_in_slack():
    def check(given):
        made = blocks.escape(*given)
        assert len(made) <= given[1] and not re.search("[<>]|&(?!amp;|lt;|gt;)", made)
        assert given[0].startswith(html.unescape(made).removesuffix("…"))
        assert not re.search("[<>`*~@]|://", blocks.fallback(given[0]))

    fuzz(lambda rng: (reworded(rng, MARKUP), rng.randint(1, 120)), check, 300)
