"""The report and the video with which a training run ends."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

from rlrun.errors import InputError
from rlrun.exports.resolve import Export
from rlrun.interfaces.viewer.player import VIDEO_FPS, write_video
from rlrun.interfaces.viewer.process import RenderFrame
from rlrun.reports.validation import write_report
from rlrun.validation.diagnosis.causes import Diagnosis
from rlrun.validation.margins import measure_margins
from rlrun.validation.result import result_of
from rlrun.validation.trace import SAMPLE_S, Phase
from rlrun.validation.trials import Environment
from rlrun.validation.validate import ValidationResult
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers

REPORT, VIDEO = "report.html", "video.mp4"
LONGEST_VIDEO_S = 60.0


def write_report_and_video(spec: Export, folder: Path, workers: Workers) -> None:
    """Both show the verdict that `rlrun validate` gives, and replace those of an earlier stop."""
    validator = Validator(workers)
    verdict = validator.judge(Environment().policy_under_test(spec))
    trace = verdict.runs[0].trace
    margins = measure_margins(verdict.policy, validator) if trace.ending.completed else None
    result = result_of(ValidationResult(folder, verdict, Diagnosis([])), margins)
    write_report(folder / REPORT, result, verdict)
    print(f"Wrote {folder / REPORT}", flush=True)

    scene = verdict.policy.scene
    played = np.flatnonzero(trace.phase >= min(Phase.ACTIVE, trace.phase[-1]))
    rows = played[: round(LONGEST_VIDEO_S / SAMPLE_S) : round(1 / (VIDEO_FPS * SAMPLE_S))]

    def pose(frame: int) -> RenderFrame:
        row = rows[frame]
        qpos = scene.qpos(trace.root_pos[row], trace.root_quat[row], trace.q[row])
        return RenderFrame(qpos, caption=f"{spec.name}  {frame / VIDEO_FPS:.1f} s")

    try:
        (folder / VIDEO).unlink(missing_ok=True)
        write_video(scene, pose, len(rows), folder / VIDEO)
        print(f"Wrote {folder / VIDEO}")
    except InputError as error:  # a computer that cannot draw has still trained
        print(f"warning: there is no video: {error}", file=sys.stderr)
