"""Tercel under the names of other runtimes."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from . import _native, litert, onnxruntime
from ._errors import InvalidArgumentError

_ORIGIN = "tercel"
# For each package: its version, and what each of its modules holds. A parent comes before its children.
_PACKAGES: dict[str, tuple[str, dict[str, ModuleType | None]]] = {
    "onnxruntime": (
        onnxruntime.__version__,
        {
            "": onnxruntime,
            ".capi": None,
            ".capi._pybind_state": onnxruntime,
            ".capi.onnxruntime_inference_collection": onnxruntime,
            ".capi.onnxruntime_pybind11_state": onnxruntime,
        },
    ),
    "tflite_runtime": ("2.14.0", {"": None, ".interpreter": litert}),
    "ai_edge_litert": ("1.4.0", {"": None, ".interpreter": litert}),
}


def install_as(*names: str) -> None:
    """Makes later imports of "onnxruntime", "tflite_runtime" or "ai_edge_litert" in this process give Tercel.

    It is an error if the real package has been imported already, since its users would go on using it.
    """
    for name in names:
        if name not in _PACKAGES:
            raise InvalidArgumentError(f"Tercel cannot stand in for {name!r}, only for {', '.join(_PACKAGES)}")
        if sys.modules.get(name) and not _is_installed(name):
            raise InvalidArgumentError(f"{name} has been imported already: call install_as before anything imports it")
    for name in names:
        if not _is_installed(name):
            version, modules = _PACKAGES[name]
            for suffix, content in modules.items():
                _add_module(name + suffix, content)
            vars(sys.modules[name])["__version__"] = version


def _is_installed(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return spec is not None and spec.origin == _ORIGIN


def _add_module(name: str, content: ModuleType | None) -> None:
    # As a package without a folder, it leads to none of the real one's modules.
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, origin=_ORIGIN, is_package=True))
    if content:
        vars(module).update({key: value for key, value in vars(content).items() if not key.startswith("_")})
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def tflite_library() -> Path:
    """The path of Tercel's libtensorflowlite_c.so, for a program that opens TFLite's C library by itself."""
    return Path(_native.__file__).with_name("libtensorflowlite_c.so")
