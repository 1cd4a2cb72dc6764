"""The plate diagram, read back from its DOT and its SVG."""

import base64
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest

import ppl
from ppl.cli import main
from tests.pages import ROOT

SCHOOLS = ROOT / "examples/schools"


def read(graph):
    """Arrows by the names at their ends, and the frames round each name, outermost first."""
    parsed = pygraphviz.AGraph(string=graph.dot)
    names = {node: re.match(r"[^<]*", node.attr["label"])[0] for node in parsed.nodes()}
    frames = dict.fromkeys(names, ())

    def descend(outer):
        for inner in outer.subgraphs():
            frames.update({node: (*frames[node], inner.graph_attr["label"]) for node in inner.nodes()})
            descend(inner)

    descend(parsed)
    arrows = [(names[e[0]], names[e[1]], (e.attr["label"] or "").strip() or e.attr["style"]) for e in parsed.edges()]
    return sorted(" ".join(filter(None, each)) for each in arrows), {names[node]: frames[node] for node in names}


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_data_add_only_the_sizes():
    program = ppl.load(SCHOOLS / "model.pml")
    model = program.given(SCHOOLS / "data.csv")
    for graph, frame in (program.graph(), "School"), (model.graph(), "School (8)"):
        arrows, frames = read(graph)
        assert arrows == ["mu theta", "standard_error effect", "tau theta", "theta effect", "z theta"]
        assert frames == {"mu": (), "tau": ()} | dict.fromkeys(["z", "theta", "effect", "standard_error"], (frame,))
    roles = {name: each.role for name, each in graph.vertices.items()}
    assert [roles[name] for name in ("effect", "standard_error", "z", "theta")] == [
        *("observed", "input", "unknown", "derived")
    ]


@pytest.mark.parametrize(
    ("extra", "frames"),
    [("", ("Site", "Year")), ("b[Year] ~ Normal(0, 1)", ("Site × Year",))],
    ids=["nested", "crossed"],
)
def test_plates_nest_unless_they_cross(extra, frames):
    text = f"""data y: real[Site, Year]
    a[Site] ~ Normal(0, 1)
    {extra}
    for i in Site {{ for j in Year {{ y[i, j] ~ Normal(a[i], 1) }} }}"""
    assert read(ppl.parse(text).graph())[1]["y"] == frames


def test_a_recurrence_is_dashed_with_its_lag():
    text = """data y: real[T]
    x[0] = 0
    for t in range(T - 1) {
      kick ~ Normal(0, 1)
      moved = x[t] + kick
      x[t + 1] = moved
    }
    for t in range(2, T) { y[t] ~ Normal(x[t] + y[t - 1] + y[t - 2], 1) }"""
    arrows, frames = read(ppl.parse(text).graph())
    assert arrows == ["kick x t−1", "x x t−1", "x y", "y y t−2, t−1"]
    assert frames == dict.fromkeys(["kick", "x", "y"], ("T",))


def test_a_condition_is_a_parent_and_a_name_of_another_kind_is_not():
    text = """mean ~ Normal(0, 1)
    sigma ~ HalfNormal(1)
    i ~ Bernoulli(0.5)
    if i { x ~ Normal(0, sigma=1) } else { x ~ Cauchy(0, 1) }
    m = mean([x * k for k in range(3)])
    observe m > 0"""
    graph = ppl.parse(text).graph()
    assert read(graph)[0] == ["i x", "m observe", "x m"]
    assert "Normal, Cauchy" in texts(graph.svg)


def test_two_loops_keep_their_own_draws():
    text = """dim A = 2; dim B = 3
    p ~ Normal(0, 1); q ~ Normal(0, 1)
    for i in A { e ~ Normal(p, 1); u[i] = e }
    for i in B { e ~ Normal(q, 1); v[i] = e }"""
    graph = ppl.parse(text).given().graph()
    into = {edge.child: edge.parent for edge in graph.edges}
    assert (into[into["u"]], into[into["v"]]) == ("p", "q")
    assert [graph.vertices[into[name]].plates for name in "uv"] == [("A",), ("B",)]


@pytest.mark.parametrize("label", ["<script>", "[red]", 'a"b', "$x$", "=1+1", r"\\N&amp;"])
def test_text_of_the_program_stays_text(label):
    count = f"n['{label}']"
    text = f"dim L = ['{label}']\ndata n: int[L] = [2]\nfor i in range({count}) {{ node ~ Normal(0, 1) }}"
    svg = ppl.parse(text).graph().svg
    assert {count, "node"} <= set(texts(svg))
    assert "<script" not in svg


def test_a_huge_diagram_is_refused_as_svg_alone():
    graph = ppl.parse("x0 ~ Normal(0, 1)\n" + "\n".join(f"x{n + 1} ~ Normal(x{n}, 1)" for n in range(510))).graph()
    assert graph.dot.count("->") == 510
    with pytest.raises(ppl.Error, match="diagram-too-large"):
        _ = graph.svg


def test_the_command_draws_programs_and_fits(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # so no Graphviz but the package's own
    external = ROOT / "examples/external"
    assert main(["graph", f"{external}/model.pml", "--data", f"{external}/data.csv", "--out", "a.svg"]) == 0
    assert "ricker" in texts(Path("a.svg").read_text(encoding="utf-8"))
    fit = ppl.parse("dim K = 2\nx[K] ~ Normal(0, 1)").given().fit(seed=1)
    fit.save("fit")
    assert main(["graph", "fit"]) == 0
    assert capfd.readouterr() == (fit.model.graph().dot, "")
    for words in "fit --out a.png", "fit --out fit --format dot", "fit --set K=2", "absent.pml":
        assert main(["graph", *words.split()]) == 2
    assert ppl.open_fit("fit").seed == 1


def test_a_notebook_shows_text_and_diagram(monkeypatch):
    program = ppl.parse("rate ~ Gamma(2, 1)  # <script>")
    for shown in program, program.given():
        page = shown._repr_html_()
        assert "&lt;script&gt;" in page
        assert "rate" in texts(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))
    assert "<table" in program.given().fit(seed=1)._repr_html_()
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert all(word in program._repr_html_() for word in ("Gamma", "pml-ppl[plots]"))


def test_a_notebook_imports_nothing_heavy():
    code = "import ppl, sys; ppl.parse('x ~ Normal(0, 1)').given()._repr_html_(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "pygraphviz" in loaded
    assert not {"matplotlib", "xarray", "pandas"} & set(loaded)
