"""Files that invite a wrong guess. Each is read rightly, or refused with a setting that works."""

import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import budgetfx as bfx
from budgetfx.cli.main import main
from budgetfx.core.errors import DataError
from budgetfx.files.tables import read_table
from budgetfx.prepare.times import read_times

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(RNG.normal(20, 3, (120, 3)).round(2), columns=list("abc"))
CLEAN["y"] = (CLEAN.a + CLEAN.b + RNG.normal(size=120)).round(2)
HOURS = pd.date_range("2023-06-01", periods=120, freq="h")
LONG = CLEAN.assign(time=HOURS).melt("time", var_name="site")
TRAIN = (
    "train dataset=table model=linear dataset.target=y dataset.noise=1 folds=1 dataset.path=log.csv"
)


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch, no_plots):
    monkeypatch.chdir(tmp_path)


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def changed(rows, column, value, frame=CLEAN):
    return frame.assign(**{column: frame[column].mask(frame.index.isin(rows), value)})


def without_cell(lines):
    rows = [line.split(",") for line in csv(CLEAN).splitlines()]
    return "\n".join(",".join(row[: 1 + (i not in lines)] + row[2:]) for i, row in enumerate(rows))


def read(source, **settings):
    """The table that training gets, in the order in which it deals rows."""
    if isinstance(source, str):
        Path("log.csv").write_text(source, "utf-8")
    problem = bfx.Table(
        "log.csv" if isinstance(source, str) else source, **{"target": "y"} | settings
    ).load(0)
    inputs = pd.DataFrame(problem.train.all_inputs, columns=problem.measurement.columns)
    return inputs.assign(y=problem.train.all_targets[:, 0])


def with_feet(labels, statistics=("sum", "mean", "min", "max"), frame=CLEAN):
    feet = frame.agg(list(statistics)).round(2).assign(date=labels)
    return pd.concat([frame.assign(date=HOURS[: len(frame)].astype(str)), feet])[["date", *frame]]


LOGGER = (
    '"TOA5","N1","CR1000","12","Std.32","p.CR1","{}","Hourly"\n"a","b","c","y"\n"C","C","C","m"\n'
)
SAME = {
    "labelled summaries": (csv(with_feet(["Total", "Mean", "Min", "Max"])), {}),
    "summaries in German": (
        csv(with_feet(["Summe", "Mittel", "kleinster", "größter"]), sep=";", decimal=","),
        {},
    ),
    "summaries with no labels": (csv(with_feet("")), {}),
    "summaries with no room for labels": (csv(with_feet("").drop(columns="date")), {}),
    "a bare mean": (csv(with_feet("", ["mean"]).drop(columns="date")), {}),
    "a total on top": (
        csv(with_feet("", ["sum"]).drop(columns="date").iloc[np.roll(range(121), 1)]),
        {},
    ),
    "subtotals": (
        csv(
            pd.concat(
                [
                    with_feet(name, ["sum"], CLEAN[i : i + 40]).assign(
                        date=lambda f, i=i, name=name: [*HOURS[i : i + 40].astype(str), name]
                    )
                    for i, name in ((0, "June total"), (40, ""), (80, "Subtotal"))
                ]
            )
        ),
        {},
    ),
    "field widths": (
        "# USGS\n#\n" + csv(CLEAN, sep="\t").replace("\n", "\n14n\t14n\t10s\t14n\n", 1),
        {},
    ),
    "a logger's header again": (
        LOGGER.format(5)
        + csv(CLEAN[:70], header=False)
        + LOGGER.format(6)
        + csv(CLEAN[70:], header=False),
        {},
    ),
    "a row counter": (csv(CLEAN.assign(k=range(1, 121), seq=range(500, 620))), {}),
    "AM and PM": (
        csv(CLEAN.assign(time=HOURS)[::-1], date_format="%m/%d/%Y %I:%M %p"),
        {"time": "time"},
    ),
    "24:00": (
        csv(
            LONG.assign(
                time=(
                    LONG.time.dt.strftime("%Y-%m-%d ")
                    + (LONG.time.dt.hour + 1).map("{:02}:00:00".format)
                )
            )
        ),
        {"site": "site"},
    ),
    "one logger a minute early": (
        csv(LONG.assign(time=LONG.time - pd.to_timedelta(1 * (LONG.site == "a"), "min"))),
        {"site": "site", "interval": "1h"},
    ),
    "two-digit years": (
        csv(
            CLEAN.assign(date=pd.date_range("1961", periods=120, freq="QS")), date_format="%d/%m/%y"
        ),
        {"split": "chronological"},
    ),
    "calendar columns": (
        csv(
            LONG.assign(
                **{part: getattr(LONG.time.dt, part) for part in ("year", "month", "day", "hour")}
            ).drop(columns="time")[::-1]
        ),
        {"site": "site"},
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_a_file_that_leaves_no_doubt_gives_the_clean_table(case):
    pd.testing.assert_frame_equal(
        read(SAME[case][0], **SAME[case][1]), CLEAN, check_column_type=False
    )


THOUSANDS = (
    CLEAN.round()
    .astype(int)
    .assign(big=[f"{n:,}".replace(",", ".") for n in RNG.integers(500, 1500, 120)])
)
TWO_KINDS = pd.concat([LONG.assign(kind="pm25"), LONG.assign(kind="no2", value=LONG.value**2)])
SHUFFLED_DAYS = RNG.permutation([f"{d:02}/{m:02}/2023" for d in range(1, 13) for m in range(1, 11)])
# The file, the settings, what the refusal names, and a figure of the summary under each remedy.
ASKED = {
    "one wild cell": (csv(changed([7], "a", -28316.818359)), "", "'a'", "holes", [1, 0]),
    "a wild value again and again": (
        csv(changed(range(9), "a", -28316.818359)),
        "",
        "'a'",
        "holes",
        [9, 0],
    ),
    "a wild target": (csv(changed([7], "y", 41234.5)), "", "'y'", "rows", [119, 120]),
    "beside a stated code": (
        csv(changed([1, 2], "b", -7, changed(range(9), "a", 999))),
        "dataset.missing=-7",
        "'a'",
        "holes",
        [11, 2],
    ),
    "10 km or more": (
        csv(changed(range(103), "c", 9999, CLEAN.assign(c=(CLEAN.c * 200).round()))),
        "",
        "'c'",
        "holes",
        [103, 0],
    ),
    "short rows": (without_cell({5, 50, 90}), "dataset.target=c", "Line 6", "rows", [117, 120]),
    "thousands": (csv(THOUSANDS, sep=";"), "", "'big'", "columns", [4, 4]),
    "a class called NA": (
        csv(CLEAN.assign(y=["AS", "EU", "NA"] * 40)),
        "",
        "'y'",
        "rows",
        [120, 80],
    ),
    "two parameters": (csv(TWO_KINDS), "dataset.site=site", "'kind'", "columns", [6, 3]),
    "two depths": (
        csv(TWO_KINDS.assign(kind=(TWO_KINDS.kind == "no2") * 5)),
        "dataset.site=site",
        "'kind'",
        "columns",
        [6, 3],
    ),
    "one number, two places": (
        csv(pd.concat([LONG.assign(lat=50.5, lon=4.5), LONG[:120].assign(lat=52.5, lon=4.5)])),
        "dataset.site=site",
        "'lat'",
        "columns",
        [4, 3],
    ),
    "day or month": (
        csv(CLEAN.assign(date=SHUFFLED_DAYS)),
        "dataset.time=date",
        "'date'",
        "rows",
        [120, 120],
    ),
}


def remedies(message):
    found = re.findall(r"'dataset\.\w+=\[.*?\]'|dataset\.\w+=\w+", message)
    return [shlex.split(one)[0] for one in found]


@pytest.mark.parametrize("case", ASKED)
def test_a_doubt_is_refused_and_each_remedy_works_when_pasted(case, capsys):
    content, settings, named, key, figures = ASKED[case]
    Path("log.csv").write_text(content)
    words = shlex.split(f"{TRAIN} {settings}")
    assert main(words) == 1
    message = capsys.readouterr().err
    assert named in message and message.count("\n") == 1
    for number, (remedy, figure) in enumerate(zip(remedies(message), figures, strict=True)):
        assert main([*words, remedy, f"out=run{number}"]) == 0, capsys.readouterr().err
        assert bfx.load(f"run{number}").summary[key] == figure


def test_predict_takes_the_settings_that_it_advises(capsys):
    bfx.save(bfx.train(bfx.Table(CLEAN, target="y", noise=1), model=bfx.Linear()), "run")
    for number, content in enumerate(
        [without_cell({5}), "a;b;c\n1.200;2;3\n", "a,b,c\n" + "1,2,3\n" * 5 + "ERR,2,3\n"]
    ):
        Path("new.csv").write_text(content)
        words = ["predict", "run=run", "data=new.csv"]
        assert main(words) == 1
        advised = remedies(capsys.readouterr().err)
        assert advised
        for place, remedy in enumerate(advised):
            assert main([*words, remedy, f"out=new{number}{place}"]) == 0


@pytest.mark.parametrize(
    "values",
    [20 + 0.5 * np.arange(120), 20 + np.arange(120), np.sort(RNG.choice(10**4, 120, False))],
)
def test_a_column_that_the_file_is_sorted_by_is_an_input(values):
    assert "setpoint" in read(CLEAN.assign(setpoint=values))


def test_a_note_on_a_column_that_is_left_out_names_the_setting():
    assert "dataset.keep" in bfx.Table(CLEAN.assign(id=range(120)), target="y").load(0).notes[0]


def test_ordinary_last_rows_are_data():
    rng = np.random.default_rng(1)
    for rows, columns in rng.integers([6, 1], [60, 8], (150, 2)):
        common = rng.normal(size=(rows, 1))
        for values in (
            rng.integers(0, 3, (rows, columns)),
            (5 * common + rng.normal(size=(rows, columns))).round(),
        ):
            assert len(read_table(pd.DataFrame(values).add_prefix("x"))) == rows
    people = CLEAN[:4].assign(name=["Ada", "Bo", "Min", "Max"])[["name", "a", "b"]]
    assert len(read_table(people)) == 4


@pytest.mark.parametrize(
    "names",
    [("1.1", "1.10", "1.100"), ("A_1", "A1", "A 1"), ("abc", "ABC", "Abc"), ("1", "1.0", "1.5")],
)
def test_sites_that_differ_stay_different(names):
    long = LONG.replace({"site": dict(zip("abc", names, strict=True))})
    np.testing.assert_array_equal(read(csv(long), site="site")[list(names)], CLEAN[list("abc")])


@pytest.mark.parametrize("labels", [("1.1", "1.10", "2"), ("A1", "A_1", "B")])
def test_classes_that_differ_stay_different(labels):
    Path("log.csv").write_text(csv(CLEAN.assign(y=labels * 40)))
    assert set(bfx.Table("log.csv", target="y", task="classification").load(0).outputs) == set(
        labels
    )


@pytest.mark.parametrize(
    ("form", "step"),
    [
        ("%d-%b-%y", "D"),
        ("%b %Y", "MS"),
        ("%b-%y", "MS"),
        ("%B %d, %Y", "D"),
        ("%a %d %b %Y %H:%M:%S GMT", "h"),
        ("%d/%m/%Y %H:%M:%S.%f", "250ms"),
        ("%Y-%m-%d %H:%M:%S UTC", "h"),
        ("%d.%m.%Y %H.%M.%S", "h"),
        ("%Y/%m/%d %I:%M:%S %p", "h"),
        ("%m/%d/%y %I %p EST", "7h"),
        ("%d/%m/%y", "QS"),
        ("%Y-%m", "MS"),
        ("%Y%m%dT%H%M%SZ", "h"),
        ("%y-%m-%d", "D"),
        ("%d%b%Y:%H:%M:%S", "h"),
        ("%d/%m/%Y %H:%M +0000", "5h"),
    ],
)
def test_times_as_they_are_written(form, step):
    times = pd.date_range("1999-06-25 22:00", periods=100, freq=step, normalize=step[-1] in "DS")
    assert list(read_times(pd.DataFrame({"t": times.strftime(form)}), ["t"])) == list(times)


@pytest.mark.parametrize(
    "ends",
    [
        ("CEST", "CET"),
        ("EDT", "EST"),
        ("+02:00", "+0100"),
        ("UTC+2", "UTC+1"),
        ("+10:30", "+09:30"),
    ],
)
def test_the_hour_that_comes_twice(ends):
    frame = pd.DataFrame({"t": [f"29/10/2023 02:00 {end}" for end in ends]})
    assert read_times(frame, ["t"]).diff().iloc[1] == pd.Timedelta("1h")


def predicted(log, new, **settings):
    Path("log.csv").write_text(log)
    Path("new.csv").write_text(new)
    table = bfx.Table("log.csv", target="y", noise=0.01, **settings)
    return bfx.predict(bfx.train(table, model=bfx.Linear(), folds=1), "new.csv")


def test_new_data_take_the_runs_decimal_mark_and_no_new_code():
    log = csv((CLEAN * [50, 50, 50, 1]).round(1), sep=";", decimal=",")
    assert predicted(log, "a;b;c\n1.200;1.200;1.200\n").tables["predictions"]["prediction"][
        0
    ] == pytest.approx(48, abs=0.5)
    smoke = predicted(csv(CLEAN), "a,b,c\n98,98,98\n99,99,99\n100,100,100\n")
    assert np.diff(smoke.tables["predictions"]["prediction"]) == pytest.approx([2, 2], abs=0.2)
    assert "Outside the logged range" in smoke.notes[0]


def test_new_data_take_the_runs_date_order():
    log = csv(
        LONG.assign(time=pd.date_range("2023-01-01", periods=120).tolist() * 4),
        date_format="%m/%d/%Y",
    )
    new = "time,site,value\n" + "".join(f"03/04/2024,{site},20\n" for site in "abc")
    assert predicted(log, new, site="site").tables["predictions"]["time"][0] == "2024-03-04"


def test_every_new_row_comes_back_with_its_key():
    assert predicted(csv(CLEAN[["a", "y"]]), "a\n5\n\n20\n30\n").tables["predictions"][
        "row"
    ].tolist() == [1, 2, 3, 4]
    gates = predicted(csv(CLEAN), "site,a,b,c\nNorth gate,5,5,5\nSouth gate,9,9,9\nEast gate,,,\n")
    assert gates.tables["predictions"]["site"].tolist() == ["North gate", "South gate", "East gate"]


@pytest.mark.parametrize("seed", range(40))
def test_predict_reads_from_the_training_file_what_training_read(seed):
    rng = np.random.default_rng(seed)
    frame = (CLEAN * rng.choice([1, 60, 0.01], 4)).round(rng.choice([2, 3, 5]))
    frame = changed(rng.choice(120, 6), "a", rng.choice([-9999, -200, np.nan]), frame)
    frame, settings = (
        frame.assign(time=pd.date_range("2023-01-01", periods=120, freq=rng.choice(["h", "D"]))),
        {},
    )
    if rng.random() < 0.5:
        frame, settings = (
            frame.melt("time", var_name="site").sample(frac=1, random_state=seed),
            {"site": "site"},
        )
        settings |= {"date_order": "dmy"} | ({"interval": "5h"} if rng.random() < 0.3 else {})
    text = csv(
        frame,
        sep=rng.choice([";", "\t"]),
        decimal=rng.choice([".", ","]),
        na_rep=rng.choice(["", "NA", "-"]),
        date_format=["%d/%m/%Y %H:%M", "%d-%b-%y %I:%M %p", "%Y-%m-%dT%H:%M"][seed % 3],
    )
    Path("log.csv").write_text(
        rng.choice(["", "A title\n"]) + text, rng.choice(["utf-8-sig", "utf-16"])
    )
    problem = bfx.Table(
        "log.csv", target="y", decimal=None if "," in text else "point", **settings
    ).load(0)
    reader = type(problem.reader).restored(problem.reader.saved())
    again = reader.read("log.csv", dict.fromkeys(problem.measurement.columns, True))
    np.testing.assert_array_equal(again.values.values, problem.train.all_inputs)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("#REF!", "B3 holds the error #REF!"), ("#N/A", "#N/A"), ("=B2*2", "B3 holds a formula")],
)
def test_a_failed_cell_in_a_workbook_is_no_price(cell, cause):
    book = openpyxl.Workbook()
    for row in (["column", "cost"], ["a", 5], ["b", cell]):
        book.active.append(row)
    book.save("contexts.xlsx")
    with pytest.raises(DataError, match=cause):
        read(CLEAN, contexts="contexts.xlsx")


@pytest.mark.parametrize(
    "name", ["part-{}.snappy.parquet", "batch={}/data.parquet", "week {}.parquet"]
)
def test_a_folder_of_parquet_parts_is_one_table(name):
    for number in range(12):
        (path := Path("log", name.format(number))).parent.mkdir(parents=True, exist_ok=True)
        CLEAN[10 * number : 10 * number + 10].to_parquet(path, index=False)
    Path("log/_SUCCESS").touch()
    pd.testing.assert_frame_equal(read(Path("log"))[list(CLEAN)], CLEAN, check_column_type=False)
    before = bfx.Table("log").fingerprint()
    CLEAN[:3].to_parquet(path)
    assert bfx.Table("log").fingerprint() != before


def test_an_encoding_that_is_not_utf_is_named():
    Path("log.csv").write_text(csv(CLEAN.rename(columns={"a": "Zürich °C"})), "cp1252")
    assert "1252" in bfx.Table("log.csv", target="y").load(0).notes[0]
