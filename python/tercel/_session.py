"""Tercel's own way to run a model."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._model import Model, Recipe
from ._native import Options, SessionBase

_Pair = tuple[str, str, NDArray[Any] | None]


class Session(SessionBase):
    """Runs a model. Threads that share a session take turns; separate sessions run at once.

    Its pickle holds the model, the options as they were given, the pairs and the state.
    """

    def __init__(
        self,
        model: Model,
        *,
        device: str | None = None,
        threads: int = 0,
        precision: str | None = None,
        pins: Mapping[str, str] | None = None,
    ) -> None:
        """`device` is "gpu", "auto", one of `devices()`, or a list such as "gpu,cpu". `precision` is "exact" or "fast".

        The defaults follow TERCEL_DEVICE, TERCEL_THREADS and TERCEL_PRECISION. `pins` leads from a node's name, or an
        operator's type, to the device that is asked first for it.
        """
        options: dict[str, Any] = {
            "device": device,
            "threads": threads,
            "precision": precision,
            "pins": dict(pins or {}),
        }
        super().__init__(model, Options(**options))
        self._remember(model, (partial(Session, **options), (model,)))

    def _remember(self, model: Model, recipe: Recipe) -> None:
        self._model, self._recipe = model, recipe
        self._pairs: list[_Pair] = []

    @property
    def model(self) -> Model:
        return self._model

    def signature(self, name: str) -> "Session":
        """A session for one of the model's signatures. It shares this one's variables, and takes turns with it."""
        session = Session.__new__(Session)
        SessionBase.__init__(session, self, name)
        session._remember(self._model.signature(name), (self.signature, (name,)))
        return session

    def pair(self, input: str, output: str, initial: NDArray[Any] | np.generic | None = None) -> None:
        """Makes the input part of the state: each run reads what the last one left in the output, without a copy.

        It starts as a copy of `initial`, or else as zeros of its default shape.
        """
        self._pair(input, output, initial)
        if initial is not None:
            initial = np.array(initial if isinstance(initial, np.ndarray | np.generic) else np.from_dlpack(initial))
        self._pairs.append((input, output, initial))

    def __reduce__(self) -> tuple[Any, ...]:
        return *self._recipe, (self._pairs, self.save_state())

    def __setstate__(self, saved: tuple[list[_Pair], dict[str, NDArray[Any]]]) -> None:
        pairs, state = saved
        for pair in pairs:
            self.pair(*pair)
        self.restore_state(state)
