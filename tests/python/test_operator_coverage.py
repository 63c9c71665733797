"""Each TFLite builtin is either checked against LiteRT or refused with a reason, and the manual says which."""

import runpy
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

import tercel
from conftest import ROOT
from operands import noise
from tflite_models import GIVEN_TO_LITERT, model_of, open_litert, serialize

BUILTINS = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper() and name != "CUSTOM"}
SUPPORTED = BUILTINS.keys() & set(tercel.operator_names("tflite"))
MANUAL = (ROOT / "docs" / "operators.md").read_text()
# They work on bits, truth values or shapes, only pass tensors on, or have no quantized form.
NEVER_QUANTIZED = (
    "ASSIGN_VARIABLE BITCAST BITWISE_XOR BROADCAST_ARGS CALL_ONCE COMPLEX_ABS CONV_3D "
    "CONV_3D_TRANSPOSE IF IMAG LOGICAL_AND LOGICAL_NOT LOGICAL_OR MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM "
    "READ_VARIABLE REAL REDUCE_ALL REDUCE_ANY RFFT2D RIGHT_SHIFT STABLEHLO_AND STABLEHLO_CASE STABLEHLO_COMPOSITE "
    "STABLEHLO_SHIFT_LEFT VAR_HANDLE WHERE WHILE"
)


def test_the_table_in_the_manual_is_current():
    current_page = runpy.run_path(str(ROOT / "scripts" / "operator_table.py"))["current_page"]
    assert current_page() == MANUAL, "run scripts/operator_table.py"


def test_each_supported_builtin_was_checked(request):
    modules = set(Path(__file__).parent.glob("test_tflite_*.py"))
    if request.config.option.keyword or not modules <= {item.path for item in request.session.items}:
        pytest.skip("it needs all the TFLite tests in the same run")
    checked = {code for code, _ in GIVEN_TO_LITERT}
    assert not (missing := sorted(name for name in SUPPORTED if BUILTINS[name] not in checked)), " ".join(missing)
    assert (
        sorted(name for name in SUPPORTED if (BUILTINS[name], True) not in GIVEN_TO_LITERT) == NEVER_QUANTIZED.split()
    )


@pytest.mark.parametrize("name", sorted(BUILTINS.keys() - SUPPORTED))
def test_each_other_builtin_is_refused_with_a_reason(name):
    content = serialize(model_of(name, noise(2)))
    with pytest.raises(tercel.UnsupportedError, match=rf"\({name}\): the operator is not supported: \w") as caught:
        tercel.Model.from_bytes(content)
    if "LiteRT does not run it" in str(caught.value):
        with pytest.raises((ValueError, RuntimeError), match=r"Didn't find op|out of range|unresolved"):
            open_litert(content).allocate_tensors()
    else:
        assert name in MANUAL
