"""A workload's metrics.json, as programs and scripts really write it."""

import json
import os

import pytest

from cellbench.measure.user_metrics import read_user_metrics


def read(folder, content, **options):
    (folder / "metrics.json").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_user_metrics(folder, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_any_usual_encoding_reads_alike(tmp_path, encoding):
    found = read(tmp_path, '{\r\n "load_s": 1.2, "größe": 3\r\n}\r\n'.encode(encoding))
    assert (found.values, found.cautions) == ({"user_load_s": 1.2, "user_größe": 3}, [])


@pytest.mark.parametrize(
    "text, values",
    [
        (
            '{"a": "1.5", "b": " 2e3\\n", "c": ".5", "d": "-007"}',
            {"a": 1.5, "b": 2000, "c": 0.5, "d": -7},
        ),
        ('{"ok": true, "late": false}', {"ok": 1, "late": 0}),
        ('{"url": "http://x/1", "ip": "10.0.0.1", "error": null, "b": "", "t": 1}', {"t": 1}),
        ('{"page": {"load_s": 1, "first": {"ms": 2}}}', {"page_load_s": 1, "page_first_ms": 2}),
        (
            '{"Load time (s)": 1, "=SUM(A1)": 2, "<b>$x$": 3}',
            {"Load_time_s": 1, "SUM_A1": 2, "b_x": 3},
        ),
        ('{"a": 1, "a": "1.0"}', {"a": 1}),
        ('{"ns": 1800000000000000000}', {"ns": 1.8e18}),
        ('{"score_norm": 1, "norm": 2}', {"score_normalised": 1, "normalised": 2}),
    ],
)
def test_numbers_become_columns(tmp_path, text, values):
    found = read(tmp_path, text)
    assert found.values == {f"user_{name}": value for name, value in values.items()}
    assert found.cautions == []


@pytest.mark.parametrize(
    "pairs, complaint",
    [
        ('"a": [1, 2]', '"a" (a list'),
        ('"a": NaN, "b": -Infinity, "c": "nan", "d": 1e999', '"c" and 1 more (not a finite'),
        ('"a": ' + "9" * 5000, '"a" (not a finite'),
        ('"a": 1e31', "beyond 1e+30"),
        ('"a": 1, "a": 2', '"a" (several values'),
        ('"a": null, "a": 2', '"a" (several values'),
        ('"a b": 1, "a": {"b": 2}', '"a_b" (several values'),
        ('"a": "1,5", "b": "12 ms"', '"a", "b" (a number with a unit or a comma'),
        ('"%": 1', "1 to 100 letters"),
        (f'"{"x" * 101}": 1', "1 to 100 letters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_doubtful_value_is_left_out_with_a_caution_and_the_rest_is_kept(
    tmp_path, pairs, complaint
):
    found = read(tmp_path, f'{{{pairs}, "kept": 1}}')
    [caution] = found.cautions
    assert found.values == {"user_kept": 1} and complaint in caution


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("\n", "it is empty"),
        ('{"a": 1,\n "b": ', "not valid JSON at line 2, column 7"),
        ('{"a": 1,5}', "not valid JSON at line 1, column 9"),
        ('{"a": 1}\n{"a": 2}', "more follows its first value, at line 2"),
        ("1.2", "it holds no names"),
        ('[{"a": 1}]', "it holds no names"),
        ('{"a": "text"}', "it holds none"),
        ('{"a":' * 50_000 + "1" + "}" * 50_000, "nested too deeply"),
        (json.dumps({f"k{n}": n for n in range(101)}), "it has 101 of them. Write at most 100"),
        ('{"a": 1}' + " " * 10**6, "over 1 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_gives_no_number_and_says_why(tmp_path, text, complaint):
    found = read(tmp_path, text)
    [caution] = found.cautions
    assert found.values == {} and complaint in caution and "run's end" not in caution


def test_a_file_that_the_end_of_the_run_cut_short_is_explained(tmp_path):
    assert "The run's end stopped the client" in read(tmp_path, "", was_cut_off=True).cautions[0]


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("other")])
def test_only_a_plain_file_is_read(tmp_path, make):
    assert read_user_metrics(tmp_path).cautions == []
    (tmp_path / "other").write_text('{"a": 1}')
    make(tmp_path / "metrics.json")
    found = read_user_metrics(tmp_path)
    assert found.values == {} and "Write a plain file" in found.cautions[0]
