import resource
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.tables import cells
from polar_vehicle_detection.io.tables.table import TableWriter, read_table


@pytest.fixture
def read(tmp_path):
    def read(content, columns=("x", "y"), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, columns, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,-2\n1200,4\n",
        "\ufeffX,Y\r\n1.5,-2\r\n1200,4",
        "x,y\r1.5,-2\r1200,4\r",
        "x;y\n1,5;-2\n1.200;4\n",
        "sep=;\nx;y\n1.5;-2\n1 200;4\n",
        'x,y\n"1,5",-2\n1200,4\n',
        'x,y\n1.5,\N{MINUS SIGN}2\n"1,200",4\n',
        "x,y\n1\N{FULLWIDTH FULL STOP}\N{FULLWIDTH DIGIT FIVE},-2\n1200,4\n",
        "x\ty\n1.5\t-2\n1.2E3\t4\n",
        "  x    y\n  1.5  -2\n  1200  4\n",
        "My points,,\n,,\n y , x ,\n-2,1.5,\n\n,,\n4,1200,\n",
        "# x y\n1.5 -2\n# a remark\n1200 4\n",
        "My list of points\n1.5,-2\n1200,4\n",
        ",x,y\n0,1.5,-2\n1,1200,4\n",
        ",,\n,x,y\n,1.5,-2\n,1200,4\n",
        "x,y\n1.5,-2\nx,y\n1200,4\n",
        "x,y\n1.5,-2\n1200,4\n\0\0\0\0",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    assert read(text).numbers("x", "y").tolist() == [[1.5, -2], [1200, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n1,2\n3,four\n", "line 3: y is 'four'"),
        ("x,y\n1,inf\n", "line 2: y is 'inf'"),
        ("x,y\n1,1e999\n", "line 2: y is"),
        ("x,y\n1\n", "line 2: y is ''"),
        ("x,y\n1,5,2,5\n", "line 2: 4 values for 2 columns"),
        ("x;y\n1,200;4\n", "decimals or thousands"),
        ("x,width\n1,2\n", "no column y"),
        ("x,y,x\n1,2,3\n", "two columns are named x"),
        ("1,2,3\n", "needs a header with x, y"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-8"),
        ("x,y\n1,2\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("x", "y")


def test_blank_cells_are_allowed_only_on_request(read):
    assert read("x,y\n1,\n2,NaN\n").numbers("y", blank=7).tolist() == [[7], [7]]


@given(st.text(alphabet='xy,;\t "\n#0123.e-%\0', max_size=60))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("fuzz") / "table.csv"
    path.write_text(text)
    try:
        assert np.isfinite(read_table(path, ("x", "y")).numbers("x", "y")).all()
    except InputError as error:
        assert "table.csv" in str(error)


@given(st.integers(-(2**62), 2**62))
def test_stamps_keep_every_nanosecond(stamp_ns):
    assert cells.stamp_of(cells.seconds_text(stamp_ns)) == stamp_ns


def test_names_stay_text_in_a_spreadsheet_and_read_back_unchanged(tmp_path):
    names = ["=1+1.png", "@a.png", "-a.png", "+a.png", "'=a.png", 'a,"b".png', "é.png"]
    with TableWriter(tmp_path / "out.csv", ("name", "value")) as table:
        table.write_rows((name, -1.5) for name in names)
    assert not any(line[0] in "=@+-" for line in (tmp_path / "out.csv").read_text().splitlines())
    back = read_table(tmp_path / "out.csv", ("name", "value"))
    assert back.text("name") == names
    assert (back.numbers("value") == -1.5).all()


def test_a_full_disk_leaves_whole_rows(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with TableWriter(tmp_path / "out.csv", ("x", "y")) as table:
        table.write_row((1, 2))
        resource.setrlimit(resource.RLIMIT_FSIZE, (12, limits[1]))
        try:
            with pytest.raises(OSError, match=r"out\.csv"):
                table.write_row((123456, 789))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
    assert (tmp_path / "out.csv").read_text() == "x,y\n1,2\n"
