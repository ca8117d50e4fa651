"""Made-up training runs with seeded noise, written by TensorBoard's own classes."""

import numpy as np
import pytest


class Runs:
    """Makes curves, and writes them under a folder."""

    def __init__(self, folder):
        self.folder = folder

    def curves(self, count=600, seed=0, noise=0.03, **changes):
        """A walker that learns and levels off, under rlrun's names for the curves.

        Each change is a constant, None to leave a curve out, or {share of the run: value}.
        `__` stands for a slash. Terms are given per step, and summed as Isaac Lab does.
        """
        shapes = {
            "reward": {0: 1, 0.3: 30},
            "length": {0: 40, 0.25: 950},
            "std": {0: 1, 0.5: 0.4},
            "value_loss": 0.05,
            "term__track_lin_vel_xy": {0: 0.2, 0.35: 0.85},
            "term__action_rate": {0: -0.6, 0.5: -0.2},
            "ending__time_out": {0.05: 0, 0.25: 0.95},
            "ending__fell": {0.05: 1, 0.25: 0.05},
        } | changes
        random = np.random.default_rng(seed)
        curves = {}
        for name, shape in shapes.items():
            if shape is not None:
                points = shape if isinstance(shape, dict) else {0: shape}
                values = np.interp(np.linspace(0, 1, count), list(points), list(points.values()))
                # Logged means are running means, so their noise wanders.
                wander = np.convolve(random.normal(size=count + 8), np.ones(9) / 3, "valid")
                exact = name.startswith("curriculum")
                curves[name.replace("__", "/")] = values * (1 + (0 if exact else noise) * wander)
        for name in curves:
            if name.startswith("term/") and "length" in curves:
                curves[name] = curves[name] * curves["length"] / 1000
        return curves

    def write(self, name, scalars, first=0, began=1000):
        """One event file in the folder `name`. `scalars` has each tag's values."""
        from tensorboard.compat.proto.summary_pb2 import Summary

        summaries = [
            (first + step, Summary(value=[Summary.Value(tag=tag, simple_value=value)]))
            for step, row in enumerate(zip(*scalars.values(), strict=True))
            for tag, value in zip(scalars, row, strict=True)
        ]
        return self.write_summaries(name, summaries, began)

    def write_summaries(self, name, summaries, began=1000):
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        path = self.folder / name / f"events.out.tfevents.{began}.host.1.0"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            writer = RecordWriter(file)
            writer.write(Event(wall_time=began, file_version="brain.Event:2").SerializeToString())
            for step, summary in summaries:
                writer.write(Event(wall_time=began, step=step, summary=summary).SerializeToString())
        return path


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)
