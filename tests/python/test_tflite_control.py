"""IF, WHILE, variables and signatures against LiteRT."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from numpy.testing import assert_array_equal

import tercel
from conftest import tercel_command
from operands import assert_same, floats, noise, scalar
from tflite_graphs import graphs
from tflite_models import open_litert, options, run


def both(graph):
    theirs = open_litert(graph.content())
    return tercel.Interpreter(model_content=graph.content()), theirs


def check(graph, *feeds):
    ours, theirs = both(graph)
    for feed in feeds * 2:
        assert_same(run(ours, feed), run(theirs, feed), f"on {feed}")


def joined(graph, a, b):
    return graph.apply("CONCATENATION", a, b, result=graph.tensor([-1]), using=options("Concatenation"))


def counts_to_its_second_input(graph, *others):
    counter, limit, *_ = [graph.input(*port) for port in [((), np.int32), ((), np.int32), *others]]
    graph.returns(graph.apply("LESS", counter, limit, result=graph.tensor(dtype=bool)))


def test_branches_differ_in_shape():
    main, twice, same = graphs(3)
    x = twice.input([2])
    twice.returns(joined(twice, x, twice.constant(floats(7))))
    same.returns(same.input([2]))
    [y] = main.branch(main.input([1], bool), twice, same, [main.input([2])], [main.tensor([-1])])
    main.returns(main.apply("NEG", y))
    check(main, [np.array([True]), noise(2)], [np.array([False]), noise(2)])


def test_a_recurrent_layer_as_a_loop():
    """The counter picks a row of the input, the weights pass through, and the results grow."""
    main, condition, body = graphs(3)
    carried = [([5, 3],), ([3, 3],), ([1, 3],), ([-1],)]
    counts_to_its_second_input(condition, *carried)
    i, n, x, w, h, so_far = body.input((), np.int32), body.input((), np.int32), *itertools.starmap(body.input, carried)
    row = body.apply("GATHER", x, i, result=body.tensor([3]), using=options("Gather"))
    product = body.apply("FULLY_CONNECTED", h, w, -1, using=options("FullyConnected"))
    h = body.apply("TANH", body.apply("ADD", product, row))
    so_far = joined(body, so_far, body.apply("RESHAPE", h, body.constant([3]), result=body.tensor([3])))
    body.returns(body.apply("ADD", i, body.constant(1)), n, x, w, h, so_far)
    first = [main.constant(0), main.input((), np.int32), main.input([5, 3])]
    results = main.loop(condition, body, [*first, *map(main.constant, [noise(3, 3), noise(1, 3), floats(9)])])
    main.returns(results[0], *results[4:])
    check(main, *[[scalar(n, np.int32), noise(5, 3, seed=n)] for n in (5, 0, 2)])


def keras_layer(steps, width):
    """As TensorFlow's converter writes a list: each round cuts the results apart, and joins them round the new one."""
    main, condition, body = graphs(3)
    carried = [([steps, width],), ([1, width],), ([steps, width],)]
    counts_to_its_second_input(condition, *carried)
    i, n, x, h, results = body.input((), np.int32), body.input((), np.int32), *itertools.starmap(body.input, carried)
    row = body.apply("GATHER", x, i, result=body.tensor([width]), using=options("Gather"))
    weights = body.constant(noise(width, width) / width)
    h = body.apply(
        "TANH", body.apply("ADD", body.apply("FULLY_CONNECTED", h, weights, -1, using=options("FullyConnected")), row)
    )
    following = body.apply("ADD", i, body.constant(1))

    def pair(first, second):
        using = options("Pack", valuesCount=2)
        return body.apply("PACK", first, body.constant(second), result=body.tensor([2], np.int32), using=using)

    before = body.apply("SLICE", results, body.constant([0, 0]), pair(i, -1), result=body.tensor([-1, width]))
    after = body.apply("SLICE", results, pair(following, 0), body.constant([-1, -1]), result=body.tensor([-1, width]))
    body.returns(
        following,
        n,
        x,
        h,
        body.apply("CONCATENATION", before, h, after, result=body.like(results), using=options("Concatenation")),
    )
    zeros = [main.constant(np.zeros((rows, width), np.float32)) for rows in (1, steps)]
    first = [main.constant(0), main.constant(steps), main.input([steps, width]), *zeros]
    main.returns(*main.loop(condition, body, first)[3:])
    return main


@pytest.mark.parametrize("steps", [1, 28])
def test_a_keras_layer(steps):
    check(keras_layer(steps, 3), [noise(steps, 3)])


def starts_a_total(setup):
    setup.assign(setup.handle("total"), setup.constant(floats(1, 2)))


def add_to(graph, handle, value):
    total = graph.apply("ADD", graph.read(handle, [2]), value)
    graph.assign(handle, total)
    return total


def test_subgraphs_reach_a_variable_by_name_and_by_handle():
    main, setup, condition, body, adds, leaves = graphs(6)
    starts_a_total(setup)
    counts_to_its_second_input(condition, ((), None), ([2],))
    i, n, handle, x = body.input((), np.int32), body.input((), np.int32), body.input((), None), body.input([2])
    add_to(body, handle, x)
    body.returns(body.apply("ADD", i, body.constant(1)), n, handle, x)
    adds.returns(add_to(adds, adds.handle("total"), adds.input([2])))
    leaves.returns(leaves.apply("NEG", leaves.input([2])))

    main.call_once(setup)
    handle, x = main.handle("total"), main.input([2])
    before = main.read(handle, [2])
    main.loop(condition, body, [main.constant(0), main.input((), np.int32), handle, x])
    [picked] = main.branch(main.input([1], bool), adds, leaves, [before], [main.tensor([2])])
    main.returns(before, picked, main.read(handle, [2]))
    check(main, *[[noise(2, seed=n), scalar(n, np.int32), np.array([n > 1])] for n in (1, 0, 3, 2)])


def test_a_variable_tensor_that_is_only_read_stays_at_its_zero_point():
    [main] = graphs(1)
    grid = schema.QuantizationParametersT(scale=[0.5], zeroPoint=[-7])
    variable = main.tensor([3], np.int8, isVariable=True, quantization=grid)
    main.returns(variable, main.apply("DEQUANTIZE", variable, result=main.tensor([3])))
    check(main, [])


@pytest.fixture
def signed():
    add, peek, setup = graphs(3)
    starts_a_total(setup)
    for graph in (add, peek):
        graph.call_once(setup)
    a, b = add.input([2]), add.input([2])
    step = add.apply("SUB", a, b)
    total = add_to(add, add.handle("total"), step)
    add.returns(total, step)
    add.sign("add", {"minus": b, "plus": a}, {"step": step, "total": total})
    x = peek.input([-1])
    y = joined(peek, peek.read(peek.handle("total"), [2]), x)
    peek.returns(y)
    peek.sign("peek", {"tail": x}, {"all": y})
    return add


def test_signatures_share_the_variables_of_their_interpreter(signed):
    def story(interpreter):
        results = run(interpreter, [floats(8, 8), floats(2, 1)])
        add, peek = map(interpreter.get_signature_runner, ["add", "peek"])
        results += [peek(tail=floats(5)), add(plus=floats(3, 4), minus=floats(1, 1)), peek(tail=floats(5, 6, 7))]
        ports = {name: port["index"] for name, port in (add.get_input_details() | add.get_output_details()).items()}
        return interpreter.get_signature_list(), ports, results

    np.testing.assert_equal(*map(story, both(signed)))


def test_resetting_reaches_the_signatures(signed):
    interpreter = tercel.Interpreter(model_content=signed.content())
    peek = interpreter.get_signature_runner("peek")
    run(interpreter, [floats(8, 8), floats(2, 1)])
    interpreter.reset_all_variables()
    assert_array_equal(peek(tail=floats(0))["all"], [1, 2, 0])
    with pytest.raises(tercel.InvalidArgumentError, match=r"give a signature_key.*'add', 'peek'"):
        interpreter.get_signature_runner()


def test_sessions_of_one_model_keep_their_variables_apart(signed):
    model = tercel.Model.from_bytes(signed.content())
    assert model.signature_names == ["add", "peek"]
    first, second = (tercel.Session(model.signature("add")) for _ in range(2))
    for turn in range(1, 4):
        for session, step in ((first, 1), (second, 10)):
            [total] = session.run({"plus": floats(step, step), "minus": floats(0, 0)}, ["total"])
            assert_array_equal(total, floats(1, 2) + turn * step)
    np.testing.assert_equal(first.save_state(), {"total": floats(4, 5)})
    with pytest.raises(tercel.InvalidArgumentError, match=r'no signature "sum".*"add", "peek"'):
        model.signature("sum")


def test_a_signature_is_read_only_when_it_is_used():
    main, other = graphs(2)
    main.returns(main.input([2]))
    other.sign("other", {}, {"y": other.apply("HASHTABLE", result=other.tensor())})
    model = tercel.Model.from_bytes(main.content())
    with pytest.raises(tercel.UnsupportedError, match=r'signature "other".*HASHTABLE'):
        model.signature("other")


def test_the_command_runs_a_signature(signed, tmp_path):
    (tmp_path / "model.tflite").write_bytes(signed.content())
    np.save(tmp_path / "tail.npy", floats(5, 6))
    printed = tercel_command("run", tmp_path / "model.tflite", f"tail={tmp_path}/tail.npy", "--signature", "peek")
    assert 'output "all" float32[4]: 1 2 5 6' in printed


def chain_of_branches(length):
    """Each subgraph calls the next from both its branches."""
    chain = graphs(length)
    for graph in chain:
        graph.returns(graph.input([1], bool))
    for graph, callee in itertools.pairwise(chain):
        graph.returns(*graph.branch(0, callee, callee, [0], [graph.like(0)]))
    return chain


def refused(graph, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.Model.from_bytes(graph.content())


def test_refuses_calls_without_bounds():
    refused(chain_of_branches(30)[0], "above the limit nodes=1000000")
    refused(chain_of_branches(40)[0], "above the limit nesting=32")
    main, _, last = chain_of_branches(3)
    last.branch(0, main, main, [0], [last.like(0)])
    refused(main, "subgraph 0 calls itself")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda main, _: main.model.subgraphs.pop(), "subgraph 1 is not among the 1"),
        (lambda _, callee: callee.input(), "1 values do not fit 2 inputs"),
        (lambda _, callee: callee.returns(), "0 values do not fit 1 outputs"),
        (lambda _, callee: callee.returns(callee.constant(1)), "a value of another type"),
        (lambda _, callee: callee.returns(callee.like(0)), '"t1_1" is never set'),
        (lambda _, callee: callee.apply("LOGICAL_NOT", 0, result=0), '"t1_0" is set twice'),
        (lambda main, _: main.read(0, [2]), "does not come from a VAR_HANDLE"),
        (lambda main, _: main.add("ASSIGN_VARIABLE", [main.handle("v"), -1], []), "tensor -1 is not among"),
        (lambda main, _: [main.assign(main.handle("v"), x) for x in (0, main.constant(1))], "both bool and int32"),
        (lambda main, callee: main.call_once(callee), "0 values do not fit 1 inputs"),
        (lambda main, callee: main.loop(callee, callee, [main.constant(1)]), "a value of another type"),
    ],
)
def test_names_what_is_wrong_with_a_call(spoil, message):
    main, callee = chain_of_branches(2)
    spoil(main, callee)
    refused(main, message)
