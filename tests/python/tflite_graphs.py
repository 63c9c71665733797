"""TFLite models of several operators and subgraphs."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite_models import as_array, options, serialize, set_options, stored, type_code


class Graph:
    """A subgraph. Its methods give the indices of new tensors."""

    def __init__(self, model):
        self.model = model
        self.index = len(model.subgraphs)
        self.table = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.table)

    def tensor(self, shape=(), dtype=np.float32, **fields):
        """A size of -1 may vary, and a `dtype` of None makes a handle."""
        tensors = self.table.tensors
        code = schema.TensorType.RESOURCE if dtype is None else type_code(dtype)
        name = f"t{self.index}_{len(tensors)}"
        sizes = [abs(size) for size in shape]
        tensors.append(schema.TensorT(name=name, type=code, shape=sizes, shapeSignature=list(shape), **fields))
        return len(tensors) - 1

    def input(self, shape=(), dtype=np.float32):
        self.table.inputs.append(self.tensor(shape, dtype))
        return self.table.inputs[-1]

    def constant(self, value):
        self.model.buffers.append(schema.BufferT(data=stored(value)))
        return self.tensor(as_array(value).shape, as_array(value).dtype, buffer=len(self.model.buffers) - 1)

    def like(self, tensor):
        source = self.table.tensors[tensor]
        result = self.tensor(source.shapeSignature)
        self.table.tensors[result].type = source.type
        return result

    def add(self, operator, inputs, outputs, using=None):
        code = getattr(schema.BuiltinOperator, operator)
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        node = schema.OperatorT(len(self.model.operatorCodes) - 1, list(inputs), list(outputs))
        if using:
            set_options(node, using)
        self.table.operators.append(node)
        return outputs

    def apply(self, operator, *inputs, result=None, using=None):
        """The result is like the first input unless it is given."""
        return self.add(operator, inputs, [self.like(inputs[0]) if result is None else result], using)[0]

    def handle(self, name):
        using = options("VarHandle", container="", sharedName=name)
        return self.apply("VAR_HANDLE", result=self.tensor(dtype=None), using=using)

    def read(self, handle, shape):
        return self.apply("READ_VARIABLE", handle, result=self.tensor(shape))

    def assign(self, handle, value):
        self.add("ASSIGN_VARIABLE", [handle, value], [])

    def call_once(self, graph):
        self.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=graph.index))

    def branch(self, condition, if_true, if_false, inputs, outputs):
        using = options("If", thenSubgraphIndex=if_true.index, elseSubgraphIndex=if_false.index)
        return self.add("IF", [condition, *inputs], outputs, using)

    def loop(self, condition, body, inputs):
        using = options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
        return self.add("WHILE", inputs, list(map(self.like, inputs)), using)

    def returns(self, *tensors):
        self.table.outputs = list(tensors)

    def sign(self, key, inputs, outputs):
        """Makes the subgraph a signature, with these names for its tensors."""
        inputs, outputs = ([schema.TensorMapT(*item) for item in names.items()] for names in (inputs, outputs))
        self.model.signatureDefs.append(schema.SignatureDefT(inputs, outputs, key, self.index))

    def content(self):
        """The whole file."""
        return serialize(self.model)


def graphs(count):
    """The subgraphs of a new model."""
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()], signatureDefs=[])
    return [Graph(model) for _ in range(count)]
