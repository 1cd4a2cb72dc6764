"""From a spreadsheet of a simulated outbreak to a report, by the command line alone."""

import json
import shlex

import numpy as np
import pandas as pd

from ppl.cli import main

POPULATION, CONTACT, RECOVERY, SEEN, AHEAD = 5000, 0.7, 0.25, 10, 6
MODEL = """data ill: int[Day] from "Erkrankte" by "Datum"

simulator outbreak(contact, recovery, days) {{
  susceptible[0] = 4980
  infectious[0] = 20
  for t in range(days) {{
    cases ~ Binomial(susceptible[t], 1 - exp(-contact * {spreaders} / 5000))
    recoveries ~ Binomial(infectious[t], recovery)
    susceptible[t + 1] = susceptible[t] - cases
    infectious[t + 1] = infectious[t] + cases - recoveries
  }}
  return infectious[1:]
}}

contact ~ Uniform(0, 2)
recovery ~ Beta(25, 75)
ill ~ outbreak(contact, recovery, Day)
"""


def course(random, susceptible, ill, contact, days):
    for _ in range(days):
        cases = random.binomial(susceptible, -np.expm1(-contact * ill / POPULATION))
        susceptible, ill = susceptible - cases, ill + cases - random.binomial(ill, RECOVERY)
        yield susceptible, ill


def test_from_a_semicolon_file_to_a_report(tmp_path, monkeypatch, capsys):
    def ppl(line, status=0):
        ended, (out, err) = main(shlex.split(line)), capsys.readouterr()
        assert (ended, err) == (status, ""), out + err
        return out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "svg")
    random = np.random.default_rng(1)
    states = list(course(random, POPULATION - 20, 20, CONTACT, SEEN))
    dates = pd.date_range("2024-01-24", periods=SEEN).strftime("%d.%m.%Y")
    rows = [
        f"{date};{ill};" + f"{ill / 50:.2f}".replace(".", ",") for date, (_, ill) in zip(dates, states, strict=True)
    ]
    sheet = "\r\n".join(["Ausbruch (simuliert);;", ";;", "Datum;Erkrankte;Prozent", *rows, ";;"])
    (tmp_path / "cases.csv").write_bytes(sheet.encode("utf-8-sig"))
    (tmp_path / "spread.pml").write_text(MODEL.format(spreaders="infectious[t]"))
    (tmp_path / "source.pml").write_text(MODEL.format(spreaders="300"))  # such as a tainted well

    assert "2024-01-24, 2024-01-25" in ppl("check spread.pml --data cases.csv")
    fit = json.loads(ppl("fit spread.pml --data cases.csv --seed 1 --out spread.nc --json"))["summary"]["contact"]
    assert abs(fit["mean"] - CONTACT) < 3 * fit["sd"] < 0.3
    refuted = ppl("fit source.pml --data cases.csv --seed 1 --simulations 100000 --out source.nc", 3)
    assert "cannot reach the data" in refuted

    comparison = json.loads(ppl("compare source.nc spread.nc --seed 1 --simulations 100000 --json", 3))
    assert comparison["best"] == "spread"
    assert comparison["models"]["spread"]["weight"] > 0.99

    last = {}
    for name, change in ("same", ""), ("halved", "--change 'contact = contact / 2' --since Day=2024-02-03"):
        ppl(f"predict spread.nc --set Day={SEEN + AHEAD} {change} --seed 1 --out {name}.csv")
        last[name] = pd.read_csv(tmp_path / f"{name}.csv").query("variable == 'ill'").set_index("Day").loc["2024-02-08"]
    for name, contact in ("same", CONTACT), ("halved", CONTACT / 2):
        *_, (_, ill) = course(random, *(np.full(1000, each) for each in states[-1]), contact, AHEAD)
        assert last[name]["q5"] < np.median(ill) < last[name]["q95"]
    assert last["halved"]["q95"] < last["same"]["q5"]

    ppl("report spread.nc --out report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'class="absent' not in page
    assert all(each in page for each in ("no problems", "predictive intervals of ill", "path of the tolerance"))
