import pytest

from rootcase.config.files import read_json, read_strict_yaml, read_text, read_yaml
from rootcase.errors import UserError

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    (tmp_path / "f").write_bytes(f"name: café €{end}n: 1{end}".encode(encoding))

    assert read_text(tmp_path / "f") == "name: café €\nn: 1\n"


def test_a_code_page_is_not_guessed(tmp_path):
    (tmp_path / "f").write_bytes("n: 1\nname: café".encode("cp1252"))
    with pytest.raises(UserError, match="line 2: the encoding is not UTF-8"):
        read_text(tmp_path / "f")


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        pytest.param(read_text, "x" * (2**20 + 1), "over the limit of 1,024 KB", id="large"),
        pytest.param(read_json, "[" * 200_000, "nested too deeply", id="deep-json"),
        pytest.param(read_yaml, "[" * 41 + "]" * 41, "more than 40 levels", id="deep-yaml"),
        pytest.param(read_yaml, BOMB, "100,000 values", id="bomb"),
        (read_text, "PK\3\4\0\0", "not a text file"),
        (read_json, '{"a":\n[1', r"cut off .*\(line 2\)"),
        (read_yaml, "```yaml\na: 1\n```", "Markdown fence on line 1"),
        (read_yaml, "a:\xa01\nb: 2", "no-break space on line 1"),
        (read_yaml, "a: &a [*a]", "100,000 values"),
        (read_yaml, "a:\n\tb: 1", "line 2.*spaces, not tabs"),
        (read_yaml, "a: !!python/name:len", "line 1: not valid YAML"),
        (read_yaml, "a: 2024-13-45", "not valid YAML"),
        (read_yaml, "a: !!bool maybe", "not valid YAML"),
        (read_strict_yaml, "a: 1\nb: 2\na: 3", "line 3: `a` is given twice"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, read, text, message):
    (tmp_path / "input").write_text(text)

    with pytest.raises(UserError, match=f"input.*{message}"):
        read(tmp_path / "input")


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="is not a file"):
        read_text(tmp_path)
    with pytest.raises(UserError, match="Cannot read"):
        read_text(tmp_path / "missing")


def test_a_yaml_error_does_not_quote_the_line(tmp_path):
    (tmp_path / "f").write_text("password: hunter2: x")

    with pytest.raises(UserError, match="line 1") as refused:
        read_yaml(tmp_path / "f")
    assert "hunter2" not in str(refused.value)


def test_strict_yaml_keeps_codes_as_they_were_typed(tmp_path):
    (tmp_path / "f").write_text("[NO, on, 010, 12:30, 2024-01-01, 1E5, 7, -1.5, true, null]")

    expected = ["NO", "on", "010", "12:30", "2024-01-01", "1E5", 7, -1.5, True, None]
    assert read_strict_yaml(tmp_path / "f").data == expected
