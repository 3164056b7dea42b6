import pytest

from cellbench.algorithms import source as c_source
from cellbench.support.encoding import decoded
from cellbench.support.errors import BadInput
from cellbench.traces.source import HEAD_BYTES, Source

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
ROWS = "".join(f"{n},12\n" for n in range(30_000))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text",
    [
        "1\n",
        "time (µs),rate_mbps\n0,1\n5,2\n",
        "Durée (s);Débit (Mbit/s)\n0;1\n",
        'title = "Café"\n',
        "/* © Jörg */\nint x;\n",
        "# charset: ascii, é\n1\n2\n",
        f"{'#' * 70}\n# São Paulo\n{'#' * 70}\n0 1\n",
        f"t_µs,mbps\n{ROWS}",
        f"{ROWS}# é",
    ],
    ids=lambda text: repr(text[:12]),
)
def test_text_that_is_mostly_ascii(text, encoding):
    assert decoded(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("shift", range(4))
def test_a_character_across_the_end_of_a_files_head(tmp_path, encoding, shift):
    text = " " * shift + "time (µs),mbps,place\n" + "1,2,Zürich é\n" * (HEAD_BYTES // 10)
    (tmp_path / "file").write_bytes(text.encode(encoding))
    file = Source("file", tmp_path / "file")
    assert file.text() == text
    assert text.startswith(file.head)


def test_bytes_in_no_documented_encoding_are_refused_by_the_files_name(tmp_path):
    (tmp_path / "my.c").write_bytes("/* 、。 */\nint x;".encode("shift_jis"))
    with pytest.raises(BadInput, match=r"my\.c: .*Save it as UTF-8"):
        c_source._read(tmp_path / "my.c")
