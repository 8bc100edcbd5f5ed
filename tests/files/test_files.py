import csv
import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from budgetfx.core.errors import DataError
from budgetfx.files.layout import Hints
from budgetfx.files.tables import fingerprint, open_table, read_table


def same(read, expected):
    pd.testing.assert_frame_equal(read, expected, check_dtype=False, check_column_type=False)


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def with_line(content, position, line):
    lines = content.splitlines()
    lines.insert(position, line)
    return "\n".join(lines) + "\n"


SAVED_FORMS = {
    "tabs": lambda log: text(log, sep="\t"),
    "bars": lambda log: text(log, sep="|"),
    "aligned": lambda log: text(log, sep=" ").replace("\n", "\n   "),
    "decimal commas": lambda log: text(log, sep=";", decimal=","),
    "quoted decimal commas": lambda log: text(log, decimal=","),
    "all quoted": lambda log: text(log, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda log: text(log).encode("utf-8-sig"),
    "windows-1252": lambda log: text(log, lineterminator="\r\n").encode("cp1252"),
    "utf-16": lambda log: text(log, sep="\t").encode("utf-16"),
    "old mac": lambda log: text(log, lineterminator="\r"),
    "title": lambda log: "Site log, spring\n\nExported,2024\n" + text(log),
    "long preamble": lambda log: "# a remark, on y\n" * 80 + text(log),
    "units line": lambda log: with_line(text(log), 1, "degC,m3/s,1,mm"),
    "group heading": lambda log: "weather,,gas,\n" + text(log),
    "blank rows": lambda log: with_line(text(log), 9, "\n,,,") + ",,,\n" * 500,
    "stray spaces": lambda log: text(log).replace(",", " , "),
    "trailing separator": lambda log: text(log).replace("\n", ",\n"),
    "sep line": lambda log: "sep=;\n" + text(log, sep=";"),
    "totals": lambda log: text(log) + "Total,1,2,3\n",
    "footnote": lambda log: text(log) + "Source: the water board\n",
    "comment": lambda log: with_line(text(log), 40, "# logger restarted"),
    "joined files": lambda log: text(log[:50]) + text(log[50:]),
    "numpy comment": lambda log: "# " + text(log),
    "typographic minus": lambda log: text(log).replace("-", "\u2212"),
    "thousands": lambda log: text(log.assign(flow=log.flow.map("{:,}".format))),
    "units in cells": lambda log: text(log.assign(flow=log.flow.map("{} l/s".format))),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_gives_the_clean_table(form, log, saved):
    same(read_table(saved(SAVED_FORMS[form](log)), expect=["y"]), log)


def write_workbook(log, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["A note"]}).to_excel(book, sheet_name="notes", index=False)
        log.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[f"site/{name}"] = array


def vectors(log):
    return {name: column.to_numpy() for name, column in log.items()}


FORMATS = {
    "log.csv.gz": lambda log, path: log.to_csv(path, index=False),
    "log.parquet": lambda log, path: log.to_parquet(path),
    "log.xlsx": write_workbook,
    "vectors.npz": lambda log, path: np.savez(path, **vectors(log)),
    "records.npz": lambda log, path: np.savez(path, log=log.to_records(index=False)),
    "matrix.npz": lambda log, path: np.savez(path, x=log.to_numpy(), names=list(log)),
    "vectors.h5": lambda log, path: write_hdf5(path, **vectors(log)),
    "matrix.h5": lambda log, path: write_hdf5(path, x=log.to_numpy(), columns=list(log)),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_the_clean_table(name, log, tmp_path):
    FORMATS[name](log, tmp_path / name)
    same(read_table(tmp_path / name, expect=["y"])[list(log)], log)


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_off_file_is_refused(name, log, tmp_path):
    path = tmp_path / name
    FORMATS[name](log, path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DataError, match="cannot be read"):
        read_table(path)


CELLS = st.one_of(st.integers(-(10**8), 10**8).map(lambda n: n / 100), st.just(np.nan))


@settings(
    max_examples=80,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(st.tuples(CELLS, CELLS, st.integers(-999, 999)), min_size=1, max_size=12),
    name=st.sampled_from(["a", "wind speed", "µg/m³", "T, dry", "O'Hare", 'say "x"', "NA", "400"]),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "\n", "Readings of 2024\n"]),
    hole=st.sampled_from(["", "NaN", "n/a"]),
)
def test_any_mix_of_saving_habits_reads_back(
    rows, name, separator, decimal, encoding, newline, title, hole, saved
):
    frame = pd.DataFrame(rows, columns=[name, "b", "y"])
    body = text(frame, sep=separator, decimal=decimal, lineterminator=newline, na_rep=hole)
    same(read_table(saved((title + body).encode(encoding)), expect=["y"]), frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "header but no rows"),
        ("1.5,2.5\n0.5,3.5\n", "no header"),
        ("a,b,a\n1,2,3\n", "more than one column called 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Data row 2 .* more cells"),
        ("a,b\n" + "1,2\n" * 500 + "3,4,5\n", "Line 502 .* more cells"),
        ("a,b\n1,1,5\n2,2,5\n", "more cells"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", "Line 3 .* fewer cells"),
        ("a,b\n" + "1,2\n" * 500 + '3,"4\n5,6\n', "never closed"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=range(10),
)
def test_an_unclear_file_is_refused_with_its_cause(content, message, saved):
    with pytest.raises(DataError, match=message):
        read_table(saved(content))


def test_a_missing_file_suggests_its_neighbour(saved):
    with pytest.raises(DataError, match=r"Did you mean 'log\.csv'"):
        read_table(saved("a\n1\n").with_name("logs.csv"))


def test_python_objects_are_never_loaded(tmp_path):
    np.savez(tmp_path / "log.npz", a=np.array([{}, {}]))
    with pytest.raises(DataError, match="never loaded"):
        read_table(tmp_path / "log.npz")


def test_two_sheets_that_fit_need_a_choice(log, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        log[:5].to_excel(book, sheet_name="2023", index=False)
        log[:7].to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(DataError, match="several sheets"):
        read_table(tmp_path / "log.xlsx", expect=["y"])
    assert len(read_table(tmp_path / "log.xlsx", expect=["y"], sheet="2024")) == 7


def test_a_decimal_mark_leaves_true_numbers_alone():
    frame = read_table(pd.DataFrame({"a": [1.234, "2,5", "1.000,5"]}))
    assert frame.a.tolist() == [1.234, 2.5, 1000.5]


def test_a_three_digit_fraction_is_not_guessed(saved):
    path = saved("a;b\n1,234;2\n5,678;3\n")
    assert read_table(path).a.tolist() == ["1,234", "5,678"]
    assert read_table(path, decimal=",").a.tolist() == [1.234, 5.678]
    assert read_table(path, decimal=".").a.tolist() == [1234, 5678]


def test_an_accent_far_down_the_file_is_decoded(saved):
    content = "site,a\n" + "Bern,1.5\n" * 40_000 + "Genève,2.5\n"
    for encoding in ("utf-8", "cp1252"):
        assert read_table(saved(content.encode(encoding))).site.iloc[-1] == "Genève"


def test_names_stay_text_when_asked(saved):
    frame = read_table(saved("id,a\n007,NA\n7,1\nNA,2\n"), text=["ID"])
    assert frame.id.tolist() == ["007", "7", "NA"]
    assert frame.a.isna().tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("400,410,420,430,440,450\n" + "1.5,0.5,2.5,1,3,2\n" * 3, ["400", "410"]),
        ("north,,south,\nt,h,t,h\n1,2,3,4\n5,6,7,8\n", ["north_t", "north_h"]),
        ('"a" "b"\n"1" 2.5 3\n"2" 4.5 5\n', ["unnamed 1", "a"]),
        (",a,b\n0,2.5,3\n1,4.5,5\n", ["unnamed 1", "a"]),
    ],
    ids=["wavelengths", "two rows", "R row names", "pandas index"],
)
def test_unusual_headers(content, names, saved):
    assert list(read_table(saved(content)))[:2] == names


def test_what_is_skipped_is_said(log, saved):
    content = "A title\n" + with_line(text(log), 1, "degC,m3/s,1,mm") + "Total,1,2,3\n"
    notes = " ".join(open_table(saved(content), Hints())[1])
    assert all(word in notes for word in ("1 line", "'degC'", "'Total'"))


def test_the_callers_frame_is_left_as_it_was():
    frame = pd.DataFrame({" a ": ["1,5", "2,5"]}, index=pd.Index([5, 9], name="t"))
    before = frame.copy()
    assert read_table(frame).to_dict("list") == {"t": [5, 9], "a": [1.5, 2.5]}
    pd.testing.assert_frame_equal(frame, before)


def test_a_fingerprint_follows_the_content(log, saved):
    assert fingerprint(saved("a\n1\n", "x.csv")) == fingerprint(saved("a\n1\n", "y.csv"))
    changed = [log, log[::-1], log.rename(columns=str.upper), log.assign(y=log.y + 1e-9)]
    assert len({fingerprint(frame) for frame in changed}) == 4
    assert fingerprint(log, None) != fingerprint(None, log)
    assert fingerprint(saved(gzip.compress(b"a\n1\n"), "x.gz")) != fingerprint(saved("a\n2\n"))
