import pytest

from budgetfx.display import sweep_plots
from budgetfx.results.merge import merge


def test_runs_get_a_row_each_with_the_settings_that_differ(make_result):
    def run(total):
        config = {"budget": {"total": total}, "seed": 0}
        return make_result(config=config, summary={"loss": 1 / total})

    merged = merge({"a": run(20), "b": run(5)})
    runs = merged.tables["runs"]
    assert runs[["job", "budget.total", "loss"]].to_numpy().tolist() == [
        ["b", 5, 0.2],
        ["a", 20, 0.05],
    ]
    assert merged.config["seed"] == 0
    assert list(merged.plan["budget.total"]) == [5, 5, 20, 20]


def test_extra_cost_is_summed_up_with_the_number_cut_off(make_result):
    cases = {"a": (0.5, ""), "b": (1.0, ""), "c": (9.0, "more than")}
    runs = {
        job: make_result(config={"seed": job}, summary={"extra_cost": cost, "cut_off": bound})
        for job, (cost, bound) in cases.items()
    }
    summary = merge(runs).summary
    assert summary["extra_cost_median"] == 1
    assert summary["extra_cost_mean"] == pytest.approx(3.5)
    assert summary["cut_off_runs"] == 1


def test_runs_on_changed_data_are_told_apart(make_result):
    merged = merge({"a": make_result(data_hash="old"), "b": make_result(data_hash="new")})
    assert merged.summary["varied"] == ["data_hash"]
    assert "data changed" in merged.notes[0]


def test_setting_that_comes_with_the_model_is_not_counted_as_varied(make_result):
    models = [{"name": "linear"}, {"name": "mlp", "width": 32}]
    configs = [{"model": model, "steps": steps} for model in models for steps in (None, 5)]
    merged = merge({str(job): make_result(config=config) for job, config in enumerate(configs)})
    assert merged.summary["varied"] == ["model.name", "steps"]
    assert "model.width" in merged.tables["runs"]


def test_plot_of_a_sweep_averages_over_seeds_and_nothing_else(make_result):
    runs = {
        f"{method}{total}{seed}": make_result(
            config={"budget": {"method": method, "total": total}, "seed": seed},
            summary={"loss": scale / total + seed},
        )
        for method, scale in (("gradient", 10), ("paper", 20))
        for total in (5, 10)
        for seed in (0, 1)
    }
    (axes,) = sweep_plots.figures(merge(runs))["losses"].axes
    lines = {line.get_label().strip(): line.get_xydata().tolist() for line in axes.lines}
    assert lines["gradient"] == [[5, 2.5], [10, 1.5]]
    assert lines["paper"] == [[5, 4.5], [10, 2.5]]
