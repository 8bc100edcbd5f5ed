from html.parser import HTMLParser

import pandas as pd
import pytest

from budgetfx.display import loss_plots, map_plots, plan_plots
from budgetfx.display.canvas import style

NAMES = ["<script>alert(1)</script>", r"$\frac{ per $", '"><img src=x>', "{{ 7*7 }}", "雨"]


class Page(HTMLParser):
    def __init__(self, files):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.feed(files["report.html"].decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.filterwarnings("error")
def test_page_is_self_contained_and_names_stay_text(make_result):
    other = pd.DataFrame({NAMES[0]: [1]})
    result = make_result(NAMES, notes=(NAMES[0],), tables={"other": other})
    files = result.view.files(result)
    page = Page(files)
    assert set(NAMES) <= set(page.texts)
    assert "Other" in page.texts
    assert "script" not in page.tags
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"]
    assert files["plan.png"].startswith(b"\x89PNG")


def test_plan_of_thousands_shows_the_largest_bars(make_result):
    with style():
        (axes,) = plan_plots.plan(make_result([f"c{index}" for index in range(5000)])).axes
    assert [bar.get_width() for bar in axes.patches] == list(range(5000, 4976, -1))
    assert axes.get_yticklabels()[0].get_text() == "c4999"
    assert "24 of 5,000" in axes.get_title(loc="left")


def test_map_keeps_sites_across_the_date_line_together(make_result):
    sites = {"context": ["north", "south"], "installed": 0, "buy": [1, 2], "latitude": [0, 2]}
    purchases = pd.DataFrame({**sites, "longitude": [165, -170]})
    (axes,) = map_plots.positions(make_result(tables={"purchases": purchases})).axes
    assert axes.collections[0].get_offsets().tolist() == [[165, 0], [190, 2]]


def test_frontier_marks_the_matched_budget(make_result):
    curve = {"method": "uniform", "budget": [3, 30], "loss": [0.8, 0.2], "loss_se": 0.01}
    result = make_result(tables={"frontier": pd.DataFrame(curve)}, summary={"uniform_budget": 9})
    (axes,) = loss_plots.frontier(result).axes
    (line,) = (line for line in axes.lines if line.get_label() == "uniform matches at 9")
    assert line.get_xydata().tolist() == [[3, 0.5], [9, 0.5]]


def test_trials_that_differ_only_by_rounding_are_all_counted(make_result):
    trials = pd.DataFrame({"loss": [0.3, 0.1 + 0.2, 0.3]})
    result = make_result(tables={"trials": trials}, summary={"method": "bayesopt"})
    (axes,) = loss_plots.trials(result).axes
    assert sum(bar.get_height() for bar in axes.patches) == 3
