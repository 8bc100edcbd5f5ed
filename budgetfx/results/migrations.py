"""Bring a model that an earlier release stored up to today's format."""

from budgetfx.core.saved import SavedModel

KINDS_OF_1 = {"linear": "least_squares"} | dict.fromkeys(
    ("set_kernel", "fourier_ridge", "gaussian_ridge"), "kernel_ridge"
)


def _from_1(model: SavedModel) -> SavedModel:
    meta = dict(model.meta)
    meta["link"] = "softmax" if meta["loss"] == "log" else "identity"
    meta["reader"] = meta.pop("reading") or None
    if meta["reader"]:
        meta["reader"]["codes"].pop("ranges", None)
    funded = set(model.arrays.get("columns", ()))
    meta["observed"] = {name: i in funded for i, name in enumerate(meta.pop("columns", ()))}
    return SavedModel(KINDS_OF_1.get(model.kind, model.kind), meta, model.arrays)


STEPS = [_from_1]  # each leads to the next format
FORMAT_VERSION = len(STEPS) + 1


def migrated(model: SavedModel, version: int) -> SavedModel:
    for step in STEPS[version - 1 :]:
        model = step(model)
    return model
