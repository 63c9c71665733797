"""Names the likeliest class of each picture in a folder, through Ray Data. The session is pickled for the workers."""

import argparse
import os
from pathlib import Path
from typing import Any

import ray

import tercel


class Classifier:
    def __init__(self, session: tercel.Session) -> None:
        self.session = session

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        [scores] = self.session.run({self.session.model.inputs[0].name: row["image"]})
        return {"name": Path(row["path"]).name, "best": scores.argmax()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    model = tercel.ImageInput(tercel.Model.load(arguments.model), antialias=True).model
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init(include_dashboard=False)
    pictures = ray.data.read_images(str(arguments.folder.absolute()), mode="RGB", include_paths=True)
    results = pictures.map(
        Classifier,
        fn_constructor_args=[tercel.Session(model, threads=1)],
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
    )
    for name, best in sorted((row["name"], row["best"]) for row in results.iter_rows()):
        print(f"{name}: class {best}")


if __name__ == "__main__":
    main()
