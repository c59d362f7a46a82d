import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from business import stores
from click.testing import CliRunner
from support import recording_fits, stacked

from darts_cz import Forecaster
from darts_cz.cli import main
from darts_cz.cli.options import MODELS

QUICK = ("--epochs", "2")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def forecast(*arguments):
    return pd.read_csv(io.StringIO(run("forecast", "in.csv", *arguments).stdout))


def sales(rows=72, level=1000):
    dates = pd.date_range("2019-01-01", periods=rows, freq="MS")
    season = 1 + 0.2 * np.sin(2 * np.pi * dates.month / 12)
    return pd.DataFrame({"date": dates, "sales": (level * season).round(2)})


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from darts_cz.cli import main; "
        "main(['forecast', '--help'], standalone_mode=False); "
        "sys.exit(bool({'darts', 'torch', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_a_forecast_has_real_dates_and_the_datas_units():
    sales().to_csv("in.csv", index=False)
    table, expected = forecast("--horizon", 6, "--epochs", 100), sales(78)[72:]
    assert list(table.date) == list(expected.date.astype(str))
    np.testing.assert_allclose(table.sales, expected.sales, rtol=0.04)


def test_other_ways_of_saving_a_table_give_the_same_forecast():
    sales().to_csv("in.csv", index=False)
    sales()[::-1].to_csv("in.txt", sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-16")
    sales().to_excel("in.xlsx", index=False)
    sales().to_parquet("in.parquet")
    outputs = {run("forecast", path, "--horizon", 3, *QUICK).stdout for path in Path().glob("in.*")}
    assert len(outputs) == 1
    assert run("forecast", "in.csv", "--horizon", 3, "--seed", 1, *QUICK).stdout not in outputs


@pytest.mark.parametrize("model", [name for name in MODELS if name != "chronos2"])
def test_every_model_gives_ordered_quantiles(model):
    sales().to_csv("in.csv", index=False)
    table = forecast("--horizon", 3, "--model", model, "--quantiles", "0.1,0.8", *QUICK)
    assert list(table) == ["date", "sales", "sales_q0.1", "sales_q0.8"] and len(table) == 3
    assert (table["sales_q0.1"] <= table.sales).all() and (table.sales <= table["sales_q0.8"]).all()


def test_each_series_is_forecast_in_its_units_and_its_name_stays_text():
    stores = {"=1+1": sales(level=1), "north": sales(level=1e5)[20:], "new": sales(level=30)[-4:]}
    pd.concat(stores, names=["store"]).reset_index(0).to_csv("in.csv", index=False)
    levels = forecast("--horizon", 12, "--epochs", 30).groupby("store").sales.mean()
    assert levels.to_dict() == pytest.approx({"'=1+1": 1, "north": 1e5, "new": 30}, rel=0.2)
    rows = json.loads(run("forecast", "in.csv", "--horizon", 1, "--json", *QUICK).stdout)
    assert {(row["store"], row["date"]) for row in rows} == {(s, "2025-01-01") for s in stores}


def test_last_rows_with_a_blank_target_supply_future_promotions():
    table = sales(153).assign(promo=np.r_[np.random.default_rng(0).random(150) < 0.3, 0, 1, 0])
    table["sales"] = (1000 + 500 * table.promo).where(table.index < 150)
    table.to_csv("in.csv", index=False)
    flags = ("--future-covariate", "promo")
    np.testing.assert_allclose(
        forecast("--horizon", 3, *flags).sales, [1000, 1500, 1000], rtol=0.05
    )
    refusal = run("forecast", "in.csv", "--horizon", 4, *flags, status=1).stderr
    assert "known for 3 steps after 2031-06-01" in refusal
    assert "none" in run("compare", "in.csv", "--horizon", 3, *flags, "--jobs", 1, *QUICK).stdout


def test_hourly_forecasts_follow_the_clock_change():
    times = pd.date_range(end="2024-10-27 00:00", periods=99, freq="h", tz="Europe/Paris")
    pd.DataFrame({"time": times, "load": np.arange(99) % 24}).to_csv("in.csv", index=False)
    table = forecast("--horizon", 3, "--timezone", "Europe/Paris", *QUICK)
    assert [time[11:] for time in table.time] == [
        "01:00:00+02:00",
        "02:00:00+02:00",
        "02:00:00+01:00",
    ]


def test_compare_on_the_built_in_series_writes_json_and_a_report():
    result = run("compare", "--seeds", 2, "--jobs", 1, "--json", "--report", "out.html", *QUICK)
    table = json.loads(result.stdout)["table"]
    assert [row["augment"] for row in table] == [
        "none",
        "auto",
        "cz",
        "seasonal naive",
        "ETS",
        "Theta",
    ]
    assert all(row["error"] > 0 for row in table) and "Eurostat" in result.stderr
    assert Path("out.html").read_text(encoding="utf-8").startswith("<!doctype html>")


def test_what_tune_prints_can_be_passed_to_forecast():
    sales().to_csv("in.csv", index=False)
    flags = ("--horizon", 3, "--trials", 4, "--seeds", 1, "--jobs", 1, "--json", *QUICK)
    study = json.loads(run("tune", "in.csv", *flags).stdout)
    assert len(study["trials"]) == 4 and study["best"] == study["trials"][0]["augment"]
    assert len(forecast("--horizon", 3, "--augment", study["best"], *QUICK)) == 3


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (sales(7), [], "a horizon of 6 needs 10"),
        (sales().drop(30), [], "--fill"),
        (sales().assign(cost=np.arange(72) ** 2), [], "--target"),
        (sales(), ["--augment", "czz"], "Did you mean 'cz'"),
        (sales(), ["--quantiles", "90"], "not in the range"),
        (sales(), ["--output", "in.csv"], "is the input table"),
        (sales(), ["--output", "missing/out.csv"], "does not exist"),
        (sales().assign(x=1), ["--future-covariate", "x"], "blank target"),
        (sales().assign(x=1), ["--past-covariate", "x", "--model", "rnn"], "no past covariates"),
    ],
)
def test_a_refusal_names_the_cause_and_loses_nothing(table, flags, message):
    table.to_csv("in.csv", index=False)
    Path("out.csv").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    arguments = ["forecast", "in.csv", "--horizon", "6", "--output", "out.csv", *flags]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code != 0 and message in result.stderr and not result.stdout
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_gap_across_the_split_carries_nothing_back_into_training():
    runs = []
    for later in (1000, 9000):
        table = sales(60).drop(range(45, 50))
        table.loc[50, "sales"] = later
        table.to_csv("in.csv", index=False)
        flags = ("--horizon", 3, "--fill", "interpolate", "--seeds", 1, "--jobs", 1, *QUICK)
        with recording_fits() as batches:
            run("compare", "in.csv", *flags)
        runs.append(stacked(batches, "future_target"))
    assert runs[0].equal(runs[1])


def test_a_discontinued_product_does_not_stop_the_forecast():
    active = sales().assign(id="active", promo=np.arange(72) % 2)
    active.loc[70:, "sales"] = np.nan
    pd.concat([active[:40].assign(id="gone", sales=active.sales / 100), active]).to_csv("in.csv")
    result = run("forecast", "in.csv", "--horizon", 2, "--future-covariate", "promo", *QUICK)
    table = pd.read_csv(io.StringIO(result.stdout))
    assert list(table.id) == ["active"] * 2 and table.sales.min() > 100
    assert "Not forecast, as they have no future covariates: gone." in result.stderr


def test_a_split_date_is_on_the_tables_own_clock():
    hours = pd.date_range("2024-03-28", "2024-04-02 23:00", freq="h", tz="Europe/Paris")
    pd.DataFrame({"time": hours, "load": np.sin(hours.hour) + 2.5}).to_csv("in.csv", index=False)
    flags = ("--horizon", 2, "--seeds", 1, "--jobs", 1, "--augment", "cz", *QUICK)
    assert "up to 23 origins" in run("compare", "in.csv", "--split", "2024-04-02", *flags).stdout


def test_an_output_file_keeps_its_permissions():
    sales().to_csv("in.csv", index=False)
    Path("out.csv").touch(mode=0o600)
    run("forecast", "in.csv", "--horizon", 2, "--quantiles", 0.5, "--output", "out.csv", *QUICK)
    assert len(pd.read_csv("out.csv")) == 2 and Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_preview_writes_a_picture():
    sales().to_csv("in.csv", index=False)
    run("preview", "in.csv", "--horizon", 6)
    assert Path("preview.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_and_python_give_the_same_numbers_in_every_format():
    pd.concat({"=1+1": sales()}, names=["store"]).reset_index(0).to_csv("in.csv", index=False)
    expected = Forecaster(3, id="store", quantiles=[0.9], epochs=2).fit("in.csv").predict()
    flags = ("--horizon", 3, "--id", "store", "--quantiles", 0.9, *QUICK)
    for name, read in (("out.xlsx", pd.read_excel), ("out.parquet", pd.read_parquet)):
        run("forecast", "in.csv", *flags, "--output", name)
        pd.testing.assert_frame_equal(read(name), expected, check_dtype=False)
    run("forecast", "in.csv", *flags, "--report", "out.html")
    assert "How it did on the past" in Path("out.html").read_text(encoding="utf-8")


def test_dates_do_not_come_out_under_the_header_of_a_year():
    table = sales()
    table.assign(year=table.date.dt.year, date=table.date.dt.month).rename(
        columns={"date": "period"}
    ).to_csv("in.csv", index=False)
    assert forecast("--horizon", 1, *QUICK).date[0] == "2025-01-01"
    table.assign(year=range(1950, 2022)).drop(columns="date").to_csv("in.csv", index=False)
    assert forecast("--horizon", 1, *QUICK).year[0] == 2022


def test_a_repeated_model_is_compared_and_refused_for_a_forecast():
    sales().to_csv("in.csv", index=False)
    flags = ("--horizon", 3, "--model", "linear", "--model", "dlinear", *QUICK)
    more = ("--augment", "cz", "--metric", "wape", "--seeds", 1, "--jobs", 1, "--json")
    rows = json.loads(run("compare", "in.csv", *flags, *more).stdout)["table"]
    assert [(row["model"], row["augment"]) for row in rows[:4]] == [
        (model, augment) for model in ("linear", "dlinear") for augment in ("none", "cz")
    ]
    assert "compare takes several" in run("forecast", "in.csv", *flags, status=2).stderr


def test_a_nightly_run_from_a_saved_model():
    table = stores(2, days=120, ahead=7).drop(columns="mean")
    today = table.date.max() - pd.Timedelta(days=8)
    earlier = table.assign(sales=table.sales.where(table.date <= today))
    earlier.to_csv("in.csv", index=False, date_format="%d/%m/%Y")
    table[table.date > today].to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    flags = ["--horizon", 7, "--id", "store", "--future-covariate", "promo", "--bounds", "0,150"]
    forecast(*flags, "--exclude", "s1=2024-07-01..2024-07-20", "--save", "model.zip")
    expected = Forecaster.load("model.zip")
    assert expected.exclude == [("s1", "2024-07-01", "2024-07-20")]

    def printed(*more):
        return pd.read_csv(
            io.StringIO(run("forecast", "new.csv", "--load", "model.zip", *more).stdout)
        )

    np.testing.assert_allclose(printed(*flags).sales, expected.predict(table).sales)
    assert printed().sales.max() == 150 and list(printed("--explain"))[2:] == ["baseline", "promo"]
    totals = printed("--totals-by", "region", "--quantiles", "0.95")
    expected_totals = expected.totals("region", quantiles=[0.95], data=table)
    pd.testing.assert_frame_equal(totals, expected_totals, check_dtype=False)
    refusal = run("forecast", "new.csv", "--load", "model.zip", "--horizon", 9, status=2)
    assert "--horizon differs" in refusal.stderr


def test_compare_scores_a_column_of_the_users_forecasts():
    sales().assign(mine=lambda table: table.sales + 7).to_csv("in.csv", index=False)
    flags = ["--horizon", 3, "--model", "analog", "--seeds", 1, "--jobs", 1, "--json"]
    result = run("compare", "in.csv", *flags, "--against", "mine", "--forecasts", "out.csv")
    rows = {row["candidate"]: row["error"] for row in json.loads(result.stdout)["table"]}
    assert rows["mine"] == pytest.approx(7) and "analog with auto" in pd.read_csv("out.csv")
