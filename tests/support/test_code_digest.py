"""The build id must follow what the code does, wherever it lies and however it is commented."""

import pytest

from cellbench.support import code_digest
from cellbench.support.code_digest import c_digest, python_digest

MAIN = "from pack.helpers import half\n\ndef measure():\n    return half(4)\n"
HELPERS = "def half(number):\n    return number / 2\n"
C_FILE = 'int half(int number)\n{\n\tputs("a // b");\n\treturn number / 2;\n}\n'


@pytest.fixture
def digest_of(tmp_path_factory):
    def digest_of(**changes):
        package = tmp_path_factory.mktemp("code") / "pack"
        for name, text in ({"main": MAIN, "helpers": HELPERS} | changes).items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / f"{name}.py").write_text(text)
        return python_digest(["pack.main"], package)

    return digest_of


def test_comments_docstrings_and_code_that_is_not_imported_do_not_count(digest_of):
    commented = (
        '"""Helps."""\ndef half(number):  # why\n    """Halves."""\n    return (number\n / 2)'
    )
    assert digest_of(helpers=commented, unused="x = 1") == digest_of()


def test_a_moved_file_keeps_the_digest_and_still_counts(digest_of):
    moved = {"main": MAIN.replace("pack.helpers", "pack.far.away"), "far/away": HELPERS}
    assert digest_of(**moved) == digest_of()
    assert digest_of(**moved | {"far/away": HELPERS.replace("2", "3")}) != digest_of()


@pytest.mark.parametrize(
    "line", ["import pack.far.away", "from pack.far import away", "from pack.far.away import half"]
)
def test_an_import_of_any_form_is_followed_even_inside_a_function(digest_of, line):
    main = f"def measure():\n    {line}\n"
    one, other = (digest_of(main=main, **{"far/away": text}) for text in ("x = 1", "x = 2"))
    assert one != other


def test_a_library_that_is_installed_beside_the_package_does_not_count(digest_of):
    main = "import six, library.part\nfrom library import other"
    beside = dict.fromkeys(["../six", "../library/part", "../library/other"], "x = 1")
    assert digest_of(main=main, **beside) == digest_of(main=main)


def test_indentation_counts(digest_of):
    inside, after = "if x:\n    a()\n    b()", "if x:\n    a()\nb()"
    assert digest_of(helpers=inside) != digest_of(helpers=after)


def test_c_counts_by_its_tokens(tmp_path):
    def digest_of(name, text):
        (tmp_path / name).write_text(text)
        return c_digest([tmp_path / name])

    plain = digest_of("a.c", C_FILE)
    assert digest_of("b.c", f"/* It's\n * new. */\n{C_FILE}// the end") == plain
    assert digest_of("a.c", C_FILE.replace("/ 2", "/ 3")) != plain
    assert digest_of("a.c", C_FILE.replace("// b", "// c")) != plain


def test_the_cached_digest_follows_the_code_and_survives_a_bad_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLBENCH_CACHE", str(tmp_path / "cache"))
    module = "cellbench.support.digest"
    right = python_digest([module])
    assert code_digest.cached_python_digest(module) == right  # with no cache folder
    (tmp_path / "cache").mkdir()
    assert code_digest.cached_python_digest(module) == right
    [kept] = (tmp_path / "cache/digests").iterdir()
    kept.write_text("0" * 16)
    assert code_digest.cached_python_digest(module) == "0" * 16
    kept.write_bytes(b"\xff0")
    assert code_digest.cached_python_digest(module) == right

    monkeypatch.setattr(code_digest, "PACKAGE", tmp_path)
    checksums = set()
    for name, text in (("a.py", "x = 1"), ("a.py", "x = 2"), ("b.py", "")):
        (tmp_path / name).write_text(text)
        checksums.add(code_digest.package_checksum())
    assert len(checksums) == 3
