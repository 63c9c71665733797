"""Functions, sequences and optionals."""

from typing import Any

import numpy as np
import onnx
import pytest

import tercel
from onnx_models import run_onnx_runtime, run_tercel
from operands import assert_same, floats, noise

X = {"x": noise(4, 3)}


def parse(text: str) -> onnx.ModelProto:
    imports = 'opset_import: ["": 19, "own": 1]'
    return onnx.parser.parse_model(
        f"<ir_version: 10, {imports}> {text}".replace("def ", f'<domain: "own", {imports}> ')
    )


def check(text: str, inputs: dict[str, Any]) -> None:
    assert_same(run_tercel(parse(text), inputs), run_onnx_runtime(parse(text), inputs), text)


def test_functions_pass_attributes_and_leave_operands_out() -> None:
    text = """main (float[4,3] x) => (float[4,3] y, float[4,3] z, float[4,3] w) {
        limit = Constant<value = float {0.5}>()
        y, z = own.Outer<slope = 0.25>(x, limit)
        w = own.Inner(x)
    }
    def Outer <slope> (x, limit) => (y, z) {
        t = own.Inner<slope: float = @slope>(x, limit)
        y = Neg(t)
        yes = Constant<value = bool {1}>()
        z = If(yes) <then_branch = a () => (float[4,3] u) { u = Elu<alpha: float = @slope>(y) },
                     else_branch = b () => (float[4,3] v) { v = Abs(x) }>
    }
    def Inner <slope: float = 2.0> (a, high) => (y) {
        t = LeakyRelu<alpha: float = @slope>(a)
        y = Clip(t, , high)
    }"""
    check(text, X)


def test_functions_without_end() -> None:
    main = "main (float[4,3] x) => (float[4,3] y) { y = own.F0(x) } "
    with pytest.raises(tercel.InvalidModelError, match="calls itself"):
        run_tercel(parse(main + "def F0 (x) => (y) { y = own.F0(x) }"), X)
    doubling = "".join(f"def F{i} (x) => (y) {{ t = own.F{i + 1}(x) y = own.F{i + 1}(t) }} " for i in range(28))
    with pytest.raises(tercel.UnsupportedError, match="above the limit nodes=1000000"):
        run_tercel(parse(main + doubling + "def F28 (x) => (y) { y = Neg(x) }"), X)


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_a_sequence_grows_in_a_loop(rounds: int) -> None:
    text = """main (float[4,3] x, int64 n) => (float[?,3] y, int64 length, int64[?] counted) {
        sizes = Constant<value = int64[3] {1, 2, 1}>()
        second = Constant<value = int64 {-2}>()
        pieces = SplitToSequence(x, sizes)
        fewer = SequenceErase(pieces)
        all, counted = Loop(n, , fewer) <body = b (int64 i, bool on, seq(float[?,3]) s)
                => (bool go, seq(float[?,3]) t, int64 j) {
            piece = SequenceAt(s, second)
            twice = Concat<axis = 0>(piece, piece)
            t = SequenceInsert(s, twice, i)
            go = Identity(on)
            j = Identity(i)
        }>
        y = ConcatFromSequence<axis = 0>(all)
        length = SequenceLength(all)
    }"""
    check(text, X | {"n": np.array(rounds)})


def test_containers_as_ports() -> None:
    model = parse("""main (seq(float) s, optional(float) o, int64 i) => (float y, optional(float) p) {
        y = SequenceAt(s, i)
        p = Identity(o)
    }""")
    session = tercel.InferenceSession(model.SerializeToString())
    types = [port.type for port in session.get_inputs()]
    assert types == ["seq(tensor(float))", "optional(tensor(float))", "tensor(int64)"]
    y, p = session.run(None, {"s": [floats(1), noise(2, 2)], "i": np.array(1)})
    assert (y.tolist(), p) == (noise(2, 2).tolist(), None)
    with pytest.raises(tercel.Error, match="position 1 is out of range for a sequence of 1"):
        session.run(None, {"s": [floats(1)], "i": np.array(1)})
    with pytest.raises(tercel.InvalidArgumentError, match="expected a list of float32 arrays"):
        session.run(None, {"s": floats(1), "i": np.array(0)})


@pytest.mark.parametrize("outline", [[], [1], [1, 1], [1, -1], [1, 1, 3], [2, 1, 2], [1, 1, -2], [1, 9, *[1] * 9]])
def test_an_outline_that_does_not_fit(outline: list[int]) -> None:
    model = parse("main (seq(float) s) => (float[?] y) { y = ConcatFromSequence<axis = 0>(s) }")
    session = tercel.InferenceSession(model.SerializeToString())
    with pytest.raises(tercel.Error, match="ConcatFromSequence"):
        type(session).run(session, None, {"s": floats(1, 2), "s.sequence_outline": np.array(outline, np.int64)})
