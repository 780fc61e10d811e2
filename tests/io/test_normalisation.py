import pytest

from etmiss import io
from etmiss.errors import InputError, ReadError
from etmiss.selection import Selection


def test_files_and_chunks_where_nothing_passes_still_count(write, nano_columns):
    nothing = nano_columns(10)
    nothing["MET_pt"][:] = 6
    paths = [
        write(nano_columns(10), "a.root", Runs={"genEventSumw": [100.0, 20.0]}),
        write(nothing, "b.root", Runs={"genEventSumw": [3.0]}),
        write(nano_columns(0), "c.root", Runs={"genEventSumw_": [0.5]}),
    ]
    infos = io.inspect_all(paths)
    assert io.sum_of_weights(infos) == 123.5
    in_files = 2 * nothing["genWeight"].astype(float).sum()
    assert io.sum_of_weights(infos, "events") == pytest.approx(in_files)
    cutflow = sum(Selection("met.pt > 30")(chunk.read()).cutflow for chunk in io.chunks(infos, 4))
    assert cutflow[0].weight == io.sum_of_weights(infos, "events")


def test_a_missing_sum_is_an_error_unless_given(write, nano_columns):
    whole = write(nano_columns(), Runs={"genEventSumw": [100.0]})
    infos = io.inspect_all([whole, write(nano_columns(), "skim.root")])
    with pytest.raises(ReadError, match=r"skim\.root.*set sum_of_weights"):
        io.sum_of_weights(infos)
    assert io.sum_of_weights(infos, 250) == 250
    assert io.cross_section(infos) is None
    with pytest.raises(ReadError, match="must be positive"):
        io.sum_of_weights(infos, 0)
    with pytest.raises(InputError, match="'events'"):
        io.sum_of_weights(infos, "all")


def test_users_factors_stay_out_of_the_sum(write, nano_columns):
    path = write(nano_columns())
    plain, scaled = io.inspect(path), io.inspect(path, branches={"weight": "2 * genWeight"})
    assert io.sum_of_weights([scaled], "events") == io.sum_of_weights([plain], "events")


def test_cross_sections_of_one_process_are_averaged(write, nano_columns):
    def sample(*sigmas):
        return io.inspect_all(
            write(nano_columns(n), f"{n}.root", Runs={"crossSection": [sigma]})
            for n, sigma in zip((10, 30), sigmas, strict=True)
        )

    assert io.cross_section(sample(1.0, 1.04)) == pytest.approx(1.03)
    with pytest.raises(ReadError, match="different samples"):
        io.cross_section(sample(1.0, 2.0))
