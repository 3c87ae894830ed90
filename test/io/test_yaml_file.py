import pytest
import yaml

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.yaml_file import read_yaml, yaml_text

MULTIPLYING = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


def test_numbers_mean_what_they_say(tmp_path):
    (tmp_path / "a.yaml").write_bytes(b"\xef\xbb\xbfa: [000, 045, 090, 1e-3, -.5]\r\nb: 1:30\r\n")
    assert read_yaml(tmp_path / "a.yaml") == {"a": [0, 45, 90, 0.001, -0.5], "b": "1:30"}


def test_anchors_and_merges_work(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n")
    assert read_yaml(tmp_path / "a.yaml")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("- 1\n", "key: value"),
        ("a:\n\tb: 1\n", "line 2.*not tabs"),
        ("a: 1\nb: 2\na: 3\n", 'line 3: found duplicate key "a"'),
        ("a: [1, 2\n", "line 2"),
        ("a: " + "[" * 5000, "nested more than 32"),
        (MULTIPLYING, "more than 200,000 values"),
        ("a: &a [*a]\n", "more than 200,000 values"),
        ("a: !!python/name:os.getcwd\n", "constructor"),
        ("a: \0\n", "unacceptable character"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "a.yaml")


def test_spaces_pasted_from_a_web_page_are_spaces(tmp_path):
    (tmp_path / "a.yaml").write_text("a:\n\xa0\xa0b:\xa0[1,\xa02]\nc: d\xa0e", encoding="utf-8")
    assert read_yaml(tmp_path / "a.yaml") == {"a": {"b": [1, 2]}, "c": "d\xa0e"}


def test_what_is_written_reads_the_same_in_yaml_1_1():
    content = {"z": [1e-5, 1e22, -2.0, 45], "a": {"0.01": None, "topic": "/é"}}
    assert list(yaml.safe_load(yaml_text(content)).items()) == list(content.items())
