import pytest

from cellbench.support.encoding import decoded
from cellbench.support.errors import BadInput
from cellbench.traces.source import SAMPLE_BYTES, Source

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


@pytest.fixture
def file_of(tmp_path):
    def file_of(data):
        (tmp_path / "file").write_bytes(data)
        return Source("file", tmp_path / "file")

    return file_of


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("shift", range(4))
def test_a_character_across_the_end_of_the_sample(file_of, encoding, shift):
    text = " " * shift + "time (µs),mbps,place\n" + "1,2,üé\n" * (SAMPLE_BYTES // 6)
    file = file_of(text.encode(encoding))
    assert file.text() == text
    assert text.startswith(file.head)


def test_an_accent_far_down_a_file_is_kept(file_of):
    text = f"{ROWS}# Zürich\n"
    assert file_of(text.encode("cp1252")).text() == text


def test_bytes_that_do_not_fit_the_encoding_are_refused_and_not_replaced(file_of):
    with pytest.raises(BadInput, match=r"^file: its encoding changes .* Save it as UTF-8"):
        file_of(b"1\n" * SAMPLE_BYTES + "# é".encode("cp1252")).text()


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk"])
def test_a_comment_in_another_encoding_leaves_the_code_whole(encoding):
    code = "static u32 window(struct sock *sk)\n{\n\treturn tcp_sk(sk)->snd_cwnd;\n}\n" * 5
    assert decoded(f"/* 東京、大阪。 */\n{code}".encode(encoding)).endswith(f"*/\n{code}")
