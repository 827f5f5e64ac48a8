import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from clearance.core import yamlfile
from clearance.core.errors import ClearanceError
from clearance.core.yamlfile import load_documents, load_mapping, read_documents
from clearance.core.yamlscalars import Dialect

CLEAN = "a: 1\nb:\n  - x\n  - c: |\n      one\n      two\n"
VALUE = {"a": 1, "b": ["x", {"c": "one\ntwo\n"}]}


def refusal(source):
    with pytest.raises(ClearanceError) as caught:
        load_documents(source, "f.yaml")
    [finding] = caught.value.findings
    return finding


@pytest.mark.parametrize(
    "source",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        f"---\n# nothing\n---\n{CLEAN}---\n...\n",
    ],
    ids=["crlf", "bom", "utf-16", "empty-documents"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(source):
    assert load_mapping(source, "f.yaml").value == VALUE


@pytest.mark.parametrize(
    ("text", "for_pulumi", "for_kubernetes"),
    [
        ("no", "no", False),
        ("On", "On", True),
        ("TRUE", True, True),
        ("012345670123", 1402433619, 1402433619),
        ("089", 89.0, 89.0),
        ("1e3", 1000.0, 1000.0),
        ("12e3456", "12e3456", "12e3456"),
        ("1_000", 1000, 1000),
        ("0x1F", 31, 31),
        ("1:30", "1:30", "1:30"),
        ("1.28.1", "1.28.1", "1.28.1"),
        ("2027-01-15", "2027-01-15", "2027-01-15"),
        ("'1'", "1", "1"),
        ("!!str 1", "1", "1"),
        ("~", None, None),
    ],
)
def test_scalars_follow_the_reader_that_the_file_is_for(text, for_pulumi, for_kubernetes):
    for dialect, expected in ((Dialect.PULUMI, for_pulumi), (Dialect.KUBERNETES, for_kubernetes)):
        found = load_mapping(f"v: {text}", "f", dialect).value["v"]
        assert (found, type(found)) == (expected, type(expected))


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later():
    source = "a: &a {x: 1, z: 1}\nb: &b {x: 2, y: 2}\nc:\n  z: 3\n  <<: [*a, *b]\n"
    assert load_mapping(source, "f").value["c"] == {"x": 1, "y": 2, "z": 3}


def test_lines_are_those_of_the_value_or_its_nearest_ancestor():
    document = load_mapping(CLEAN, "f")
    assert [document.locate(*path).line for path in (("a",), ("b", 1, "c"), ("b", 0, "no"), ("no",))] == [
        1,
        4,
        3,
        1,
    ]


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("a: 1\nb: 2\na: 3\n", 3, "already set on line 1"),
        ("a:\n\tb: 1\n", 2, "never tabs"),
        ("a: {{ template }}\n", 1, "A key must be text"),
        ("a: &a [*a]\n", 1, "no finished anchor"),
        ("a: 1\nb: {<<: 1}\n", 2, "mappings only"),
        ("[" * 100_000, 1, "nest"),
        ("[" * 101 + "]" * 101, 1, "nested more than 100"),
        (
            "a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(200)),
            100,
            "nested more than 100",
        ),
        (
            "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(30)),
            7,
            "aliases expanded",
        ),
        (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 40}]\n", 2, "aliases expanded"),
        ("a: caf\xe9".encode("latin-1"), 1, "UTF-8"),
    ],
    ids=[
        "duplicate",
        "tab",
        "template",
        "cycle",
        "merge",
        "very-deep",
        "deep",
        "deep-by-alias",
        "bomb",
        "wide-bomb",
        "latin-1",
    ],
)
def test_what_is_ambiguous_or_explosive_is_refused_with_its_line(source, line, cause):
    finding = refusal(source)
    assert (finding.location.line, cause in finding.message + finding.remedy) == (line, True)


def test_a_syntax_error_does_not_quote_the_source():
    assert "hunter2" not in repr(refusal('password: "hunter2\nother: [\n'))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(yamlfile.MAX_BYTES * 100)
    with pytest.raises(ClearanceError, match="larger than 32 MiB"):
        read_documents(path)


texts = st.text(st.characters(max_codepoint=0xD7FF))
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | texts,
    lambda inner: st.lists(inner) | st.dictionaries(texts.filter(lambda key: len(key) < 100), inner),
    max_leaves=15,
)


@given(values)
def test_json_and_quoted_yaml_read_back_unchanged(value):
    assert load_mapping(json.dumps({"v": value}), "f").value == {"v": value}
    assert load_mapping(yaml.safe_dump({"v": value}, default_style='"'), "f").value == {"v": value}


@given(st.binary() | st.text("ab01_.:-[]{},&*!|>'\"#<?% \n\t\r"))
def test_any_input_is_read_or_refused_with_a_line(source):
    try:
        lines = [document.locate().line for document in load_documents(source, "f")]
    except ClearanceError as failure:
        lines = [failure.findings[0].location.line]
    assert all(line >= 1 for line in lines)


def test_a_json_file_may_escape_an_emoji():
    value = {"team": "\N{ROCKET}", "path": "C:\\ud83d\\ude80", "both": "\\\N{ROCKET}"}
    document = load_mapping(json.dumps(value, indent=1).encode(), "workloads.JSON")
    assert (document.value, document.locate("both").line) == (value, 4)
