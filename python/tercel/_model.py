"""A loaded file, and the models that derive from it."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, NamedTuple

from . import _native

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]
Limits = Mapping[str, float]


def _as_list(limits: Limits | None) -> str:
    return ",".join(f"{name}={value}" for name, value in (limits or {}).items())


class Metadata(NamedTuple):
    """What an ONNX file says about itself, under ONNX Runtime's names. It is empty for the other formats."""

    producer_name: str
    domain: str
    description: str
    version: int
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


class Model(_native.ModelBase):
    """A loaded file; the content tells its format. It is immutable, and sessions share its weights.

    Its pickle holds the file's content. If the model has several files, it holds their path instead.
    """

    def __init__(
        self,
        source: str | PathLike[str] | _native.ModelBase,
        recipe: Recipe | None = None,
        *,
        limits: Limits | None = None,
    ) -> None:
        """Given a path, this is `load`. A model that derives from another has a recipe, which makes it again."""
        self._limits = dict(limits or {})
        if not isinstance(source, _native.ModelBase):
            recipe = Model.load, (Path(fsdecode(source)).absolute(), self._limits)
            source = _native.load(source, _as_list(limits))
        super().__init__(source)
        self._recipe = recipe

    @staticmethod
    def load(path: str | PathLike[str], limits: Limits | None = None) -> "Model":
        """Maps the file, which must not change while the model lives.

        `limits` may name rank, nodes, nesting, folding, step, unpacked and memory, on top of TERCEL_LIMITS.
        """
        return Model(path, limits=limits)

    @staticmethod
    def from_bytes(content: bytes, limits: Limits | None = None) -> "Model":
        return Model(_native.from_bytes(content, _as_list(limits)), limits=limits)

    @property
    def metadata(self) -> Metadata:
        return Metadata(*self._metadata())

    def signature(self, name: str) -> "Model":
        """One of a TFLite file's named functions, as a model whose ports have the signature's names."""
        return Model(self._signature(name), (self.signature, (name,)))

    def with_outputs(self, tensor_indices: Sequence[int]) -> "Model":
        """This model with some of `tensors`, given by their `tensor_index`, as further outputs."""
        return Model(self._with_outputs(tensor_indices), (self.with_outputs, (list(tensor_indices),)))

    def resizable(self) -> "Model":
        """This model, but its inputs take any shape that its operators can work on."""
        return Model(self._resizable(), (self.resizable, ()))

    def __reduce__(self) -> Recipe:
        content = self._content()
        return self._recipe if self._recipe and not content else (Model.from_bytes, (content, self._limits))
