"""If, Loop and Scan against ONNX Runtime, and the random operators."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import tercel
from conftest import DEVICE
from onnx_models import run_onnx_runtime
from operands import assert_same, floats, grid, noise, scalar


def parse(graph, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> graph {graph}')


def session_of(model, **options):
    return tercel.Session(tercel.Model.from_bytes(model.SerializeToString()), **options)


def check(graph, *feeds, opset=17):
    """One session takes the feeds twice over, so that it meets both new stages and known ones."""
    model = parse(graph, opset)
    inputs = [dict(zip((port.name for port in model.graph.input), feed, strict=True)) for feed in feeds]
    expected = [run_onnx_runtime(model, feed) for feed in inputs]
    for device in (DEVICE, "reference"):
        session = session_of(model, device=device)
        for feed, results in 2 * list(zip(inputs, expected, strict=True)):
            assert_same(session.run(feed), results, f"{device} on {feed}")


def count(number):
    return scalar(number, np.int64)


YES, NO = np.array(True), np.array(False)


def test_branches_differ_in_shape_and_follow_the_data():
    check(
        """(float[n] x) => (float[m] y, float[n] z) {
        e = Exp(x)  sum = ReduceSum(x)  zero = Constant<value=float{0}>()  positive = Greater(sum, zero)
        picked = If(positive) <
            then_branch = a () => (float[k] twice) { twice = Concat<axis=0>(e, x) },
            else_branch = b () => (float[1] largest) { largest = ReduceMax(e) }>
        y = Neg(picked)  z = Add(e, x) }""",
        *[[floats(*values)] for values in ([1, 2], [-1, -2], [3, -1, 1], [-4], [2, 5])],
    )


def test_only_the_branch_taken_must_fit_the_shapes():
    check(
        """(float[n] x) => (float[a,b] y) <int64 four = {4}> {
        size = Size(x)  is_square = Equal(size, four)
        y = If(is_square) <
            then_branch = a () => (float[?,?] p) <int64[2] shape = {2, 2}> { p = Reshape(x, shape) },
            else_branch = b () => (float[?,?] q) <int64[2] shape = {1, 3}> { q = Reshape(x, shape) }> }""",
        [noise(4)],
        [noise(3)],
    )


def test_an_inner_name_hides_an_outer_one_and_captures_set_the_order():
    graph = """(bool c, float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
        inner = If(c) <
            then_branch = a () => (float[2] p) <float[2] w = {10, 20}> {
                p = If(c) <then_branch = aa () => (float[2] r) { r = Add(late, w) },
                           else_branch = ab () => (float[2] late) { }> },
            else_branch = b () => (float[2] w) { }>
        y = Add(inner, w)  late = Neg(x) }"""
    session = session_of(parse(graph))
    assert_array_equal(session.run({"c": YES, "x": floats(3, 4)}), [[8, 18]])
    assert_array_equal(session.run({"c": NO, "x": floats(3, 4)}), [[2, 4]])


GROWING = """(int64 most, bool first, float[n] x, float limit) => (float[m] y, float[r,1] sums, int64[r] rounds) {
    y, sums, rounds = Loop(%s, %s, x) <body = b (int64 i, bool c, float[?] v)
                                                 => (bool again, float[?] w, float[1] sum, int64 round) {
        sum = ReduceSum(v)  w = Concat<axis=0>(v, sum)  round = Identity(i)
        top = ReduceMax<keepdims=0>(w)  below = Less(top, limit)  again = And(c, below) }> }"""


@pytest.mark.parametrize("bounds", [("most", "first"), ('""', "first"), ("most", '""')])
def test_a_loop_grows_its_value_until_the_count_or_the_condition_ends_it(bounds):
    feeds = grid(most=map(count, (0, 1, 5, -1)), first=(YES, NO), x=(floats(1), floats(1, 2)), limit=[scalar(10)])
    check(GROWING % bounds, *(feed.values() for feed in feeds))


def test_carried_values_change_places_and_pass_through():
    check(
        """(int64 n, float[2,3] x, float[2,3] z) => (float[2,3] p, float[2,3] q, float[2,3] same, int64[2] s)
        <int64[2] shape = {2, 3}> {
        e = Tanh(x)
        p, q, same, s = Loop(n, "", x, z, e, shape) <body = b
            (int64[1] i, bool[1] c, float[2,3] a, float[2,3] b, float[2,3] k, int64[2] d)
            => (bool[1] c2, float[2,3] b2, float[2,3] a2, float[2,3] k2, int64[2] d2) {
            c2 = Identity(c)  b2 = Identity(b)  k2 = Identity(k)  d2 = Identity(d)
            f = Cast<to=1>(i)  t = Sum(a, k, e, f)  a2 = Reshape(t, d) }> }""",
        *[[count(n), noise(2, 3), noise(2, 3, seed=1)] for n in (3, 0, 4, 1)],
    )


def test_loops_and_branches_nest():
    check(
        """(int64 n, float[2] x) => (float[2] y, float[r,2] all) <int64 two = {2}, int64[1] first = {0}> {
        y, all = Loop(n, "", x) <body = outer (int64 i, bool c, float[2] v) => (bool c2, float[2] w, float[2] piece) {
            c2 = Identity(c)
            w, stack = Loop(i, "", v) <body = inner (int64 j, bool d, float[2] u) => (bool d2, float[2] t, float[2] s) {
                d2 = Identity(d)  rest = Mod(j, two)  odd = Cast<to=9>(rest)  s = Sub(u, v)
                t = If(odd) <then_branch = a () => (float[2] p) { p = Add(u, x) },
                             else_branch = b () => (float[2] q) { h = Sin(u)  q = Sub(h, v) }> }>
            piece = ReduceSum<keepdims=0>(stack, first) }> }""",
        *[[count(n), noise(2, seed=n)] for n in (5, 0, 1, 3)],
    )


@pytest.mark.parametrize("rounds", [0, 3, 10_000])
@pytest.mark.parametrize(
    "step",
    [
        "w = Add(v, x)",
        """sum = ReduceSum(v)  zero = Constant<value=float{0}>()  positive = Greater(sum, zero)  f = Cast<to=1>(i)
        w = If(positive) <then_branch = a () => (float[2] p) { p = Sub(v, f) },
                          else_branch = b () => (float[2] q) { q = Add(v, x) }>""",
        """w = Loop(two, "", v) <body = inner (int64 j, bool d, float[2] u) => (bool d2, float[2] t) {
            d2 = Identity(d)  t = Add(u, x) }>""",
    ],
    ids=["straight", "branching", "nested"],
)
def test_a_known_count_is_unrolled_as_far_as_it_can_be(rounds, step):
    graph = f"""(float[2] x) => (float[2] y) <int64 n = {{{rounds}}}, int64 two = {{2}}> {{
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] v) => (bool c2, float[2] w) {{
            c2 = Identity(c)  {step} }}> }}"""
    check(graph, [floats(1, 2)], [floats(3, -4)])


def test_each_round_can_have_a_shape_that_depends_on_data():
    check(
        """(int64 n, float[6] x) => (float[6] y, int64[r] sizes) <float one = {1}> {
        y, sizes = Loop(n, "", x) <body = b (int64 i, bool c, float[6] v) => (bool c2, float[6] w, int64 size) {
            c2 = Identity(c)  less = Sub(v, one)  kept = Relu(less)  where = NonZero(kept)  size = Size(where)
            w = Min(kept, v) }> }""",
        *[[count(n), noise(6, low=0, high=5, seed=n)] for n in (6, 2, 3)],
    )


SCAN = """(float[2,2] h, float[a,b,c] x, float[d,e,f] z) => (float[2,2] last, float[?,?,?] hs, float[?,?,?] products) {
    last, hs, products = Scan(h, x, z) <num_scan_inputs = 2, %s
        body = b (float[2,2] state, float[2,2] p, float[2,2] q) => (float[2,2] next, float[2,2] copy, float[2,2] m) {
            m = MatMul(state, p)  sum = Add(m, q)  next = Tanh(sum)  copy = Identity(next) }> }"""


@pytest.mark.parametrize(
    ("attributes", "shapes"),
    [
        ("", [(5, 2, 2), (5, 2, 2)]),
        ("scan_input_directions = [1, 0], scan_output_directions = [0, 1],", [(3, 2, 2), (3, 2, 2)]),
        ("scan_input_axes = [1, -1], scan_output_axes = [-1, 1],", [(2, 3, 2), (2, 2, 3)]),
        ("scan_input_axes = [2, 0], scan_input_directions = [1, 1],", [(2, 2, 1), (1, 2, 2)]),
    ],
)
def test_scan(attributes, shapes):
    check(SCAN % attributes, [noise(2, 2), noise(*shapes[0]), noise(*shapes[1], seed=1)])


def test_scan_of_opset_8_has_a_batch():
    graph = """(float[2,3] h, float[2,4,3] x) => (float[2,3] last, float[2,4,3] hs) {
        last, hs = Scan("", h, x) <num_scan_inputs = 1, directions = [1], body = b (float[3] s, float[3] p)
            => (float[3] next, float[3] out) { next = Add(s, p)  out = Neg(next) }> }"""
    check(graph, [noise(2, 3), noise(2, 4, 3)], opset=8)


def test_a_quantized_group_in_a_branch_computes_on_integers():
    """Only integers hold this sum of products exactly: in float32 the 1 is lost."""
    graph = f"""(bool c, int8[1,4097] x) => (float[1,1] y) <float one = {{1}}> {{
        y = If(c) <then_branch = a () => (float[1,1] p)
                <int8[4097,1] w = {{{"127," * 2048} 1 {",-127" * 2048}}}, int8 zero = {{0}}> {{
                a = DequantizeLinear(x, one, zero)  b = DequantizeLinear(w, one, zero)  m = MatMul(a, b)
                q = QuantizeLinear(m, one, zero)  p = DequantizeLinear(q, one, zero) }},
            else_branch = b () => (float[1,1] r) {{ r = Constant<value=float[1,1]{{0}}>() }}> }}"""
    x = np.full((1, 4097), 127, np.int8)
    x[0, 2048] = 1
    assert session_of(parse(graph)).run({"c": YES, "x": x})[0].item() == 1


def branching(then_branch, outputs="y", condition="c"):
    return f"""(bool c, bool[2] pair, float[2] x) => (float[2] y) {{ {outputs} = If({condition}) <
        then_branch = a {then_branch}, else_branch = b () => (float[2] q) {{ q = Neg(x) }}> }}"""


def looping(body, outputs="y"):
    return f"""(bool c, bool[2] pair, float[2] x) => (float[?] y) <int64 n = {{3}}> {{
        {outputs} = Loop(n, c, x) <body = b {body}> }}"""


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (branching("() => (float[2] p) { p = Neg(nowhere) }"), '"nowhere" is never set'),
        (branching("() => (float[2] p) { p = Neg(q) }"), '"q" is never set'),
        (branching("() => (float[2] p) { p = Neg(y) }"), '"y" depends on itself'),
        (branching("() => (float[2] p) { p = Neg(x)  p = Abs(x) }"), '"p" is set twice'),
        (branching("(float[2] p) => (float[2] p) { }"), "then_branch: expected 0 inputs"),
        (branching("() => (float[2] x, float[2] x) { }"), "differ in their number of outputs"),
        (branching("() => (float[2] x) { }", outputs="y, z"), "2 outputs, got 0 and 1"),
        (branching("() => (float[2] x) { }", condition="pair"), "condition must have one element"),
        (branching("() => (float[2] x) { }", condition=""), "expected 1 input"),
        (branching("() => (float[2] p) { p = Invented(x) }"), r"\(Invented\): the operator is not supported"),
        ("(bool c, bool[2] pair, float[2] x) => (float[2] y) { y = If(c) }", '"then_branch" is missing'),
        (looping("(int64 i, bool d) => (bool d, float[2] x) { }"), "body: expected 3 inputs"),
        (looping("(int64 i, bool d, float[2] v) => (bool d) { }"), "2 outputs, got 3 and 1"),
        (looping("(int64 i, bool d, float[2] v) => (bool[2] pair, float[2] v) { }"), r"\(Loop\).*\[2\]"),
        (
            looping(
                "(int64 i, bool d, float[?] v) => (bool d, float[?] w, float[?] w) { w = Concat<axis=0>(v, v) }", "z, y"
            ),
            r"float32\[4\] and float32\[8\], which cannot be stacked",
        ),
    ],
)
def test_names_what_is_wrong_with_a_subgraph(graph, message):
    with pytest.raises(tercel.Error, match=message):
        session_of(parse(graph)).run({"c": YES, "pair": np.ones(2, bool), "x": noise(2)})


def test_refuses_sequences_of_different_lengths():
    with pytest.raises(tercel.InvalidModelError, match="differ in length: 3 and 4"):
        session_of(parse(SCAN % "")).run({"h": noise(2, 2), "x": noise(3, 2, 2), "z": noise(4, 2, 2)})


def test_refuses_deep_nesting():
    model = parse(branching("() => (float[2] x) { }"))
    template = onnx.GraphProto(node=model.graph.node, output=model.graph.output)
    graph = model.graph
    for _ in range(40):
        graph = graph.node[0].attribute[0].g
        graph.CopyFrom(template)
    with pytest.raises(tercel.UnsupportedError, match="above the limit nesting=32"):
        session_of(model)


def draw(nodes):
    return session_of(parse(f"(float[100,200] x) => (float[100,200] a, float[100,200] b) {{ {nodes} }}"))


CHANCES = {"x": np.full((100, 200), 0.2, np.float32)}


@pytest.mark.parametrize(
    ("node", "quantiles"),
    [
        ("RandomNormalLike<mean=1.0, scale=2.0>(x)", [-1.563, -0.049, 1, 2.049, 3.563]),
        ("RandomNormal<shape=[100,200]>()", [-1.282, -0.524, 0, 0.524, 1.282]),
        ("RandomUniformLike<low=-4.0, high=6.0>(x)", [-3, -1, 1, 3, 5]),
        ("RandomUniform<shape=[100,200], high=10.0>()", [1, 3, 5, 7, 9]),
        ("Bernoulli(x)", [0, 0, 0, 0, 1]),
    ],
)
def test_each_node_and_each_call_draws_its_own_numbers(node, quantiles):
    session = draw(f"a = {node}  b = {node}")
    samples = np.reshape(session.run(CHANCES) + session.run(CHANCES), (4, -1))
    np.testing.assert_allclose(np.quantile(samples, [0.1, 0.3, 0.5, 0.7, 0.9]), quantiles, atol=0.05)
    np.testing.assert_allclose(np.corrcoef(samples), np.eye(4), atol=0.03)


def test_a_seed_and_the_state_decide_the_numbers():
    session = draw("a = RandomNormalLike<seed=5.0>(x)  b = RandomNormalLike<seed=5.0>(x)")
    first = session.run(CHANCES)
    assert_array_equal(first[0], first[1])
    state = session.save_state()
    second = session.run(CHANCES)
    session.restore_state(state)
    assert_array_equal(session.run(CHANCES), second)
    session.reset_state()
    assert_array_equal(session.run(CHANCES), first)


def test_each_round_of_a_loop_draws_anew():
    body = "(int64 i, bool d, float[2] v) => (bool d, float[2] v, float r) { r = RandomUniformLike<dtype=1>(i) }"
    session = session_of(parse(looping(body, "z, y")))
    feed = {"c": YES, "pair": np.ones(2, bool), "x": noise(2)}
    assert np.unique(session.run(feed) + session.run(feed)).size == 6
