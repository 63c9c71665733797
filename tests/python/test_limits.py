"""Each limit refuses by name what passes it, and lets through what just fits."""

import pickle

import numpy as np
import pytest

import tercel
from conftest import ENDLESS, tercel_command
from test_nnpackage import members, write_zip

X = np.ones(1, np.float32)
CHAIN = "(float[1] x) => (float[1] y) { a = Neg(x)  b = Abs(a)  y = Exp(b) }"


def run(path, **limits):
    return tercel.InferenceSession(tercel.Model(path, limits=limits)).run(None, {"x": X})[0]


def spread(size, rest):
    """A graph in which `big` is x as a square matrix, and `ones` a constant one."""
    return f"""(float[1] x) => (float[] y) {{
      shape = Constant<value=int64[2]{{{size}, {size}}}>()  ones = ConstantOfShape<value=float[1]{{1}}>(shape)
      big = Expand(x, shape)  {rest} }}"""


@pytest.mark.parametrize(
    ("graph", "name", "too_little", "enough"),
    [
        (
            "(float[1] x) => (float[] y) { axes = Constant<value=int64[2]{0, 1}>()  y = Unsqueeze(x, axes) }",
            "rank",
            2,
            3,
        ),
        (CHAIN, "nodes", 3, 10),
        (ENDLESS.replace("GreaterOrEqual", "Less"), "nesting", 0, 1),
        (spread(100, "product = MatMul(ones, ones)  y = Add(big, product)"), "folding", 1e6 - 1, 2e6),
        (spread(100, "y = MatMul(big, big)"), "step", 1e6 - 1, 1e6),
        (spread(1000, "y = Exp(big)"), "memory", 4e6 - 1, 5e6),
    ],
)
def test_refuses_only_what_passes_the_limit(write_model, graph, name, too_little, enough):
    path = write_model(graph)
    with pytest.raises(tercel.Error, match=f"above the limit {name}={too_little:.0f}$"):
        run(path, **{name: too_little})
    np.testing.assert_equal(run(path, **{name: enough}), run(path))


def test_limits_what_a_zip_unpacks_to(tmp_path):
    path = write_zip(tmp_path / "package.zip", members())
    size = sum(map(len, members().values()))
    tercel.Model(path, limits={"unpacked": size})
    with pytest.raises(tercel.UnsupportedError, match="above the limit unpacked="):
        tercel.Model(path, limits={"unpacked": size - 1})


def test_sessions_share_the_memory_and_give_it_back(write_model):
    model = tercel.Model(write_model(spread(1000, "y = Exp(big)")), limits={"memory": 10e6})
    held = [tercel.InferenceSession(model).run(None, {"x": X}) for _ in range(2)]
    with pytest.raises(tercel.Error, match="above the limit memory="):
        tercel.InferenceSession(model).run(None, {"x": X})
    held.clear()
    for _ in range(5):
        tercel.InferenceSession(model).run(None, {"x": X})


def test_a_loop_that_grows_without_end_runs_into_the_limit(write_model):
    path = write_model("""(float[1] x) => (float[] y) {
      yes = Constant<value=bool{1}>()
      y = Loop("", yes, x) <body = round(int64 i, bool c, float[] a) => (bool on, float[] b) {
        on = Identity(c)  n = Neg(a)  b = Concat<axis=0>(a, n) }> }""")
    with pytest.raises(tercel.Error, match="above the limit"):
        run(path, memory=1e7)


@pytest.mark.parametrize(
    "graph",
    [
        "(float[1000000, 1000000, 100] x) => (float[] y) { y = Neg(x) }",
        spread(1 << 21, "y = Exp(big)"),
        spread(1 << 30, "y = ReduceSum(big)"),
        spread(1 << 16, "product = MatMul(big, big)  y = ReduceSum(product)"),
        spread(1 << 13, "product = MatMul(ones, ones)  y = Add(big, product)"),
    ],
    ids=["input", "output", "view", "product", "folding"],
)
def test_the_defaults_refuse_what_no_machine_could_do(write_model, graph):
    with pytest.raises(tercel.Error, match="above the limit"):
        run(write_model(graph))


def test_constants_that_fork_and_join_are_not_computed_exponentially_often(write_model):
    sums = " ".join(f"f{i} = Max(f{i - 1}, f{i - 2})" for i in range(2, 60))
    path = write_model(spread(10, f"f0 = Neg(ones)  f1 = Exp(ones)  {sums}  y = Add(big, f59)"))
    np.testing.assert_allclose(run(path, folding=1e7), np.full((10, 10), 1 + np.e), rtol=1e-6)


def test_the_environment_sets_limits_for_every_interface(write_model, monkeypatch):
    path = write_model(CHAIN)
    monkeypatch.setenv("TERCEL_LIMITS", " memory = 2e9, nodes=2")
    with pytest.raises(tercel.UnsupportedError, match="limit nodes=2"):
        tercel.InferenceSession(path)
    assert "limit nodes=2" in tercel_command("bench", path, status=5)
    run(path, nodes=100)


def test_a_pickle_keeps_the_limits(write_model):
    model = tercel.Model(write_model(spread(100, "y = MatMul(big, big)")), limits={"step": 1e5})
    with pytest.raises(tercel.UnsupportedError, match="limit step="):
        tercel.InferenceSession(pickle.loads(pickle.dumps(model))).run(None, {"x": X})


@pytest.mark.parametrize(
    "text", ["size=1", "nodes", "nodes=", "nodes=2G", "nodes=-1", "nodes=1.5", "rank=9", "step=nan"]
)
def test_a_wrong_limit_is_an_error(write_model, monkeypatch, text):
    monkeypatch.setenv("TERCEL_LIMITS", text)
    with pytest.raises(tercel.InvalidArgumentError, match="TERCEL_LIMITS: the limit"):
        tercel.Model(write_model(CHAIN))
