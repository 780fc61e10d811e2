"""Paths, patterns, URLs and damaged files."""

import functools
import http.server
import re
import threading
from pathlib import Path

import pytest
import uproot

import etmiss
from etmiss import io
from etmiss.errors import InputError, ReadError


@pytest.mark.parametrize(
    "name", ["a:b.root", "run[1].root", "x.pool.root.1", "a::b.root", "é 100%/f?.root", "f.root:t"]
)
def test_awkward_names_are_read(write, nano_columns, name):
    write(nano_columns(2), "run1.root")
    assert len(etmiss.read(str(write(nano_columns(5), name)))) == 5


def test_patterns_are_sorted_and_start_from_the_folder(write, nano_columns):
    b, a = (write(nano_columns(2), f"set[1]/{name}.root") for name in "ba")
    assert io.expand("*.root", a.parent) == [str(a), str(b)]
    with pytest.raises(InputError, match="matches 2 files"):
        io.inspect(a.parent.parent / "*" / "*.root")
    with pytest.raises(ReadError, match="listed twice"):
        io.expand(["*.root", "../set[1]/a.root"], a.parent)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("none.root", "no such file"),
        ("none*.root", "no such file"),
        ("empty:Events", "tree="),
        ("", "is a folder"),
        ("empty", "is empty"),
        ("page", "not a ROOT"),
        ("pointer", "git lfs pull"),
    ],
)
def test_what_is_not_an_event_file_is_named(tmp_path, name, message):
    (tmp_path / "empty").touch()
    (tmp_path / "page").write_text("<html>Please sign in</html>")
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ReadError, match=f"^{re.escape(str(tmp_path / name))}: .*{message}"):
        etmiss.read(tmp_path / name)


@pytest.mark.parametrize("kind", ["TTree", "RNTuple", "Parquet"])
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.999])
def test_a_truncated_file_is_named(write, nano_columns, kind, kept):
    good, bad = (write(nano_columns(), name, kind=kind) for name in ("good", "bad"))
    bad.write_bytes(bad.read_bytes()[: int(kept * bad.stat().st_size)])
    with pytest.raises(ReadError, match=r"bad: .*truncated") as caught:
        io.inspect_all([good, bad])
    assert "\n" not in str(caught.value)


def test_a_corrupt_basket_is_named_when_its_chunk_is_read(write, nano_columns):
    path = write(nano_columns(6000), step=2000)
    with uproot.open(path) as file:
        position = file["Events"]["Jet_pt"].member("fBasketSeek")[2] + 2000
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)
    first, _, last = io.chunks(io.inspect(path), 2000)
    assert len(first.read()) == 2000
    with pytest.raises(ReadError, match=r"f\.root: damaged"):
        last.read()


class WholeFiles(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


class Ranges(WholeFiles):
    def do_GET(self):
        if "Range" not in self.headers:
            return super().do_GET()
        content = Path(self.translate_path(self.path)).read_bytes()
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        part = content[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)


@pytest.fixture
def url(request, tmp_path):
    pytest.importorskip("aiohttp")
    handler = functools.partial(getattr(request, "param", Ranges), directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("kind", ["TTree", "RNTuple", "Parquet"])
def test_a_url_gives_the_same_events(write, nano_columns, url, kind):
    expected = etmiss.read(write(nano_columns(), kind=kind, step=20)).tolist()
    chunks = io.chunks(io.inspect(f"{url}/f.root?token=a*b"), 30)
    assert [row for chunk in chunks for row in chunk.read().tolist()] == expected


def test_patterns_and_missing_files_on_a_server(write, nano_columns, url):
    for name in ("a.root", "b.root"):
        write(nano_columns(3), name)
    assert len(etmiss.read(f"{url}/*.root")) == 6
    with pytest.raises(ReadError, match=r"c\.root: no such file"):
        etmiss.read(f"{url}/c.root")


@pytest.mark.parametrize("url", [WholeFiles], indirect=True)
def test_a_server_without_ranges_is_not_blamed_on_the_file(write, nano_columns, url):
    write(nano_columns())
    with pytest.raises(ReadError, match="download the file"):
        etmiss.read(f"{url}/f.root")
