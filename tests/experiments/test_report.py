import shutil

import pytest

import budgetfx
from budgetfx.core.errors import ResultError


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    field, linear = budgetfx.SensorField(sensors=3, rows=200), budgetfx.Linear()
    budgetfx.save(budgetfx.train(field, model=linear), folder / "first run")
    match = budgetfx.Match(methods=["uniform"], points=4)
    budgetfx.save(budgetfx.match(field, model=linear, match=match, repeats=2), folder / "second")
    return folder


@pytest.fixture
def runs(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "runs")


def test_page_of_match_has_every_plot(saved):
    plots = {path.stem for path in (saved / "second").glob("*.png")}
    assert plots == {
        "plan",
        "map",
        "frontier",
        "sensitivity",
        "gains",
        "stability",
        "held_out",
        "periods",
        "failures",
    }
    assert (saved / "second/report.html").read_text("utf-8").count("<img ") == len(plots)


def test_page_of_a_run_is_made_again_and_the_run_is_untouched(runs):
    run = runs / "first run"
    page, stored = (run / "report.html").read_bytes(), (run / "results.h5").stat().st_mtime_ns
    (run / "report.html").unlink()
    assert budgetfx.report(run).summary["runs"] == 1
    assert (run / "report.html").read_bytes() == page
    assert (run / "results.h5").stat().st_mtime_ns == stored


def test_runs_merge_into_one_table_with_links_to_their_pages(runs, tmp_path):
    budgetfx.report(runs, out=tmp_path / "page")
    table = budgetfx.load(tmp_path / "page").tables["runs"].set_index("job")
    for job in ("first run", "second"):
        assert table.loc[job, "loss"] == budgetfx.load(runs / job).summary["loss"]
    page = (tmp_path / "page/report.html").read_text("utf-8")
    assert 'href="../runs/first%20run/report.html"' in page


def test_damaged_run_is_left_out_and_named(runs):
    (runs / "second/results.h5").write_bytes(b"")
    merged = budgetfx.report(runs)
    assert list(merged.tables["runs"]["job"]) == ["first run"]
    assert "second" in merged.notes[0]


def test_page_of_another_run_is_not_replaced(runs):
    with pytest.raises(ResultError, match="holds another run"):
        budgetfx.report(runs / "first run", out=runs / "second")
