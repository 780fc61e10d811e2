import awkward as ak
import numpy as np
import pytest
import uproot

from etmiss import io
from etmiss.errors import InputError
from etmiss.selection import Selection

pytest.importorskip("pyarrow")


def load(path):
    if path.suffix == ".parquet":
        return ak.from_parquet(path)
    with uproot.open(path) as file:
        assert file.classnames() == {"etmiss;1": "TTree"}
        return file["etmiss"].arrays()


@pytest.fixture(params=["root", "parquet"])
def out(request, tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / f"a:b é.{request.param}"


def test_one_row_for_each_input_event(write, nano_columns, out):
    columns = nano_columns(20)
    with io.EventWriter(out) as writer:
        for events in io.iterate(write(columns), size=3):
            selected = Selection("met.pt > 60")(events)
            found = {"mass": {"W+": selected.events.met.pt}, "nu~": selected.events.run}
            writer.write({"event": events.event, **io.spread(found, selected.mask)})
    rows, passes = load(out), columns["MET_pt"] > 60
    assert rows.event.tolist() == columns["event"].tolist()
    np.testing.assert_array_equal(rows.mass_W_plus, np.where(passes, columns["MET_pt"], np.nan))
    assert rows.nu_bar.tolist() == np.where(passes, 1, -1).tolist()


def test_no_events_give_a_file_with_the_columns(out):
    with io.EventWriter(out) as writer:
        writer.write({"x": np.empty(0)})
    assert (len(load(out)), load(out).fields) == (0, ["x"])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"y": [1]}, "only some chunks"),
        ({"x": [1.5]}, "was int64"),
        ({"x": [[1]]}, "one number an event"),
        ({"x": [1], "y": [1, 2]}, "equally long"),
        ({"x y": [1], "x_y": [1]}, "both be called"),
    ],
)
def test_a_failure_leaves_the_earlier_file_alone(out, second, message):
    def write_both():
        with io.EventWriter(out) as writer:
            writer.write({"x": [1]})
            writer.write(second)

    out.write_text("earlier")
    with pytest.raises(InputError, match=message):
        write_both()
    assert [path.read_text() for path in out.parent.iterdir()] == ["earlier"]
