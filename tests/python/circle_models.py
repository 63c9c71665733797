"""Circle files, written through TFLite's schema."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite_models import model_of, serialize

CODES = {
    "INSTANCE_NORM": -2,
    "BCQ_FULLY_CONNECTED": -3,
    "BCQ_GATHER": -4,
    "GRU": -5,
    "RMS_NORM": -6,
    "ROPE": -7,
    "RUN_MODEL": -8,
    "ATTENTION": -9,
}


class Fields:
    """A table with these NumPy scalars in its first slots."""

    def __init__(self, *values):
        self.values = values

    def Pack(self, builder: flatbuffers.Builder):  # noqa: N802, as the schema's classes have it
        builder.StartObject(len(self.values))
        for slot, value in enumerate(self.values):
            getattr(builder, f"Prepend{value.dtype.name.capitalize()}Slot")(slot, value.item(), None)
        return builder.EndObject()


def circle_model(operator, *operands, fields=(), **settings):
    """As `model_of`, for one of Circle's own operators."""
    model = model_of("ADD", *operands, **settings)
    model.operatorCodes[0] = schema.OperatorCodeT(CODES[operator], builtinCode=CODES[operator])
    node = model.subgraphs[0].operators[0]
    node.builtinOptionsType, node.builtinOptions = 256 + CODES[operator], Fields(*fields)
    return model


def as_circle(model):
    """Takes a model, or a TFLite file."""
    if isinstance(model, bytes):
        model = schema.ModelT.InitFromPackedBuf(model)
    model.version = 0
    for graph in model.subgraphs:
        graph.debugMetadataIndex = -1  # which leaves the slot out: it is Circle's data format
        for tensor in graph.tensors:
            if (
                tensor.quantization
                and tensor.quantization.detailsType == schema.QuantizationDetails.BlockwiseQuantization
            ):
                tensor.quantization.detailsType = 3
    return serialize(model, b"CIR0")


def ggml_weights(kind, rows, columns):
    """The bytes of random weights of that kind, and what they stand for."""
    generator = np.random.default_rng(0)
    blocks = rows * columns // 32
    scales, extras = generator.uniform(-0.1, 0.1, (2, blocks, 1)).astype(np.float16)
    if kind.startswith("Q4"):
        levels = generator.integers(0, 16, (blocks, 32), np.uint8)
        body = levels[:, :16] | levels[:, 16:] << 4
    else:
        levels = generator.integers(-127, 128, (blocks, 32), np.int8)
        body = levels.view(np.uint8)
    values = (levels.astype(np.float32) - (8 if kind == "Q4_0" else 0)) * scales + (extras if kind == "Q4_1" else 0)
    header = [scales, extras] if kind.endswith("1") else [scales]
    return np.hstack([part.view(np.uint8) for part in header] + [body]).ravel(), values.reshape(rows, columns)
