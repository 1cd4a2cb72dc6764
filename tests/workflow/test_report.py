"""The report: what it holds for each kind of fit, and how it looks in a browser."""

import base64
import html
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.image import imread
from scipy import stats

import ppl
from ppl.api.priors import prior_draws
from ppl.cli import main
from ppl.display import densities

LABELS = ["<script>", "[red]", 'a"b', "$x$", "=1+1", "$\\no{$", "東京"]
TOWNS = """# </pre><script>alert(1)</script>
data town: Town[N]
data y: real[N]
mu ~ Normal(0, 10)
chain ~ HalfNormal(2)
level[Town] ~ Normal(mu, 3)
y ~ Normal(level[town], chain)
"""
COIN = "data heads: int = 14\np ~ Beta(1, 1)\nheads ~ Binomial(20, p)"
LINE = """data other: real[N]
data dose: real[N]
data y: real[N]
slope ~ Flat()
base ~ Normal(0, 10)
y ~ Normal(base + slope * dose + 0.01 * other, 1)
"""


class Page:
    def __init__(self, fit, path, **options):
        ppl.report(fit, path, **options)
        self.path, self.source = path, path.read_text(encoding="utf-8")
        assert "absent failure" not in self.source, re.findall(r"absent failure.*?</p>", self.source)
        found = re.findall(r'<section id="([^"]+)">(.*?)</section>', self.source, re.DOTALL)
        self.words = {name: html.unescape(re.sub("<[^>]*>", "", body)) for name, body in found}
        images = re.findall(r'base64,([^"]+)" alt="([^"]+)"', self.source)
        self.plots = {html.unescape(alt): texts(base64.b64decode(svg)) for svg, alt in images}


def texts(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.fixture
def page(tmp_path):
    def make(fit):
        fit.save(tmp_path / "fit.nc")
        return Page(ppl.open_fit(tmp_path / "fit.nc"), tmp_path / "report.html")

    return make


@pytest.fixture(scope="module")
def towns(tmp_path_factory):
    y = np.repeat(np.arange(7.0), 6) + np.random.default_rng(1).normal(size=42)
    fit = ppl.parse(TOWNS).given(town=np.repeat(LABELS, 6).tolist(), y=y).fit("nuts", seed=1)
    return Page(fit, tmp_path_factory.mktemp("report") / "towns.html", title="<script> & $x$")


def line(rows):
    other, dose, noise = np.random.default_rng(1).normal(size=(3, rows))
    return ppl.parse(LINE).given(other=other, dose=dose, y=1 + 2 * dose + noise)


def test_a_page_has_every_part(towns):
    assert list(towns.words) == [
        *("verdict", "model", "estimates", "prior-and-posterior", "arrays", "fit-to-the-data", "model-checks"),
        *("pairs", "the-run"),
    ]
    assert all(each in towns.words["verdict"] for each in ("no problems", "look like", "outweigh every prior"))
    assert {"The posterior of chain", "The trace of mu", "The distribution of y"} < towns.plots.keys()
    assert "Town (7)" in towns.plots["The plate diagram of the model"]
    assert not re.findall(r'(?:src|href)="(?!data:|#)|url\(|@import', towns.source)


def test_labels_stay_text(towns):
    assert "<script" not in towns.source
    assert TOWNS.splitlines()[0] in towns.words["model"]
    assert all(f"level[{each}]" in towns.words["estimates"] for each in LABELS if '"' not in each)
    for plot in "The posterior of level", "The data and the predictive intervals of y":
        assert set(LABELS) < set(towns.plots[plot])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("width", [1200, 500])
def test_a_browser_draws_the_page_and_would_run_no_script(towns, tmp_path, width):
    file, picture = tmp_path / "page.html", tmp_path / "page.png"
    file.write_text(towns.source.replace("<footer>", "<script>document.title='ran'</script><footer>"), encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += f" disable-sync hide-scrollbars enable-logging=stderr dump-dom window-size={width},4000"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [shutil.which("chromium"), *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={picture}", file.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert "<title>&lt;script&gt; &amp; $x$</title>" in done.stdout
    assert done.stdout.count("<script") == 1
    [refusal] = [each for each in done.stderr.splitlines() if "CONSOLE" in each]
    assert "inline script" in refusal
    pixels = np.round(255 * imread(picture)[..., :3])

    def area(colour):
        return (np.abs(pixels - list(bytes.fromhex(colour))).max(axis=-1) <= 2).sum()

    assert area("eef8f1") > 20_000, "the style sheet colours the verdict"
    assert area("c9d6e6") > 500, "the diagram shades the data"
    assert area("cadbeb") > 5000, "the plots fill the posteriors"
    assert (pixels[:, -8:] == 255).all(), "nothing runs off the side"


def test_problems_come_first_and_set_the_status(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "svg")
    fit = ppl.parse(COIN).given().fit("nuts", draws=30, seed=1)
    fit.save("fit.nc")
    assert main(["report", "fit.nc", "--out", "a.html"]) == 3
    assert fit.problems[0] in capsys.readouterr().err
    settings, figures = dict(matplotlib.rcParams), pyplot.get_fignums()
    again = Page(fit, tmp_path / "b.html")
    assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == (settings, figures)
    assert again.source == (tmp_path / "a.html").read_text(encoding="utf-8")
    assert again.words["verdict"].startswith("VerdictDo not rely")
    assert fit.problems[0].replace("`", "") in again.words["verdict"]
    assert "verdict good" not in again.source
    for words in "fit.nc --out fit.nc", "fit.nc --out no/a.html", "a.html --out c.html", "fit.nc":
        assert main(["report", *words.split()]) == 2


def test_a_model_that_misses_its_data_is_told_so(page):
    counts = np.random.default_rng(1).negative_binomial(1, 0.2, 100)
    made = page(ppl.parse("data y: int[N]\nrate ~ Gamma(1, 0.1)\ny ~ Poisson(rate)").given(y=counts).fit(seed=1))
    assert "does not reproduce" in made.words["verdict"]
    assert "The data and the predictive intervals of y" not in made.plots, "the rows have no order"


def test_an_improper_prior_costs_only_its_own_curve(page):
    made = page(line(60).fit(seed=1))
    assert re.findall(r"(slope|base) prior not drawn: Flat is improper", made.words["prior-and-posterior"]) == ["slope"]
    assert "dose" in made.plots["The data and the predictive intervals of y"]


def test_a_point_estimate_has_bands_and_no_densities(page):
    made = page(line(20).fit("map", seed=1))
    assert "single best estimate" in made.words["verdict"]
    assert list(made.plots)[1:] == ["The data and the predictive intervals of y"]


def test_marginal_probabilities_are_drawn(page):
    text = """dim K = 8
    up[K] ~ Bernoulli(0.5); lone ~ Bernoulli(0.3)
    for i in K { for j in range(i) { factor 0.01 * (up[i] == up[j]) } }"""
    made = page(ppl.parse(text).given().fit("bp", seed=1))
    assert list(made.plots)[1:] == ["The probabilities of lone", "The probabilities of up"]


def test_abc_has_its_tolerances_and_needs_no_extern(page):
    text = "extern simulator noisy(mu) -> real\ndata y: real = 1\nmu ~ Normal(0, 3)\ny ~ noisy(mu)"
    noisy = ppl.batched(lambda mu, rng: rng.normal(mu))
    made = page(ppl.parse(text, {"noisy": noisy}).given().fit("abc", draws=300, tolerance=0.3, seed=1))
    assert {"The posterior of mu", "The path of the tolerance"} < made.plots.keys()
    assert "noisy" in made.words["fit-to-the-data"]
    assert "prior not drawn" not in made.words["prior-and-posterior"]


def test_vi_has_its_bound(page):
    assert "ELBO" in page(ppl.parse(COIN).given().fit("vi", seed=1)).plots["The path of the ELBO"]


def test_dates_are_the_axis(page):
    text = """data y: real[Day]
    x[0] ~ Normal(0, 5)
    for t in range(1, Day) { x[t] ~ Normal(x[t - 1], 1) }
    y ~ Normal(x, 1)"""
    y = pd.Series([np.nan, *np.sin(np.arange(119) / 9)], pd.date_range("2024-01-01", periods=120))
    made = page(ppl.parse(text).given(y=y).fit(seed=1))
    for plot in "The posterior of x", "The data and the predictive intervals of y":
        assert {"Feb", "Mar"} < set(made.plots[plot])


def test_values_that_cannot_be_drawn_are_told_of(page):
    made = page(ppl.parse("a ~ Normal(0, 1)\nnil = 0 * a\nhalf = log(a)\nhuge = exp(1000 * a)").given().fit(seed=1))
    words = made.words["prior-and-posterior"]
    assert all(each in words for each in ("nil has too few", "draws are not finite", "huge is too large"))


def test_many_rows_make_a_small_page(page):
    made = page(line(200_000).fit(seed=1))
    assert len(made.source) < 1_500_000
    assert "2,000 of 200,000 points" in made.words["fit-to-the-data"]


def test_a_plot_that_fails_leaves_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(densities, "prior_and_posterior", lambda *_: 1 / 0)
    ppl.report(ppl.parse(COIN).given().fit(seed=1), tmp_path / "a.html")
    source = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "ZeroDivisionError" in source
    assert "predictive intervals of heads" in source


def test_a_missing_extra_is_named(tmp_path):
    ppl.parse(COIN).given().fit(seed=1).save(tmp_path / "fit.nc")
    code = "import sys; sys.modules['matplotlib'] = None; from ppl.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "report", tmp_path / "fit.nc", "--out", tmp_path / "a.html"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "pml-ppl[plots]" in done.stderr


def test_prior_draws_ignore_the_rest_of_the_model():
    text = """dim K = 3
    lost ~ Flat()
    share ~ Dirichlet(ones(K))
    scale ~ Gamma(2, 1)
    doubled = 2 * scale
    observe scale > 1
    factor -lost ^ 2"""
    draws = prior_draws(ppl.parse(text).given(), ["share", "doubled"], 1)
    assert stats.kstest(draws["doubled"], stats.gamma(2, scale=2).cdf).pvalue > 0.001
    assert stats.kstest(draws["share"][:, 1], stats.beta(1, 2).cdf).pvalue > 0.001
