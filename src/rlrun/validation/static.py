"""All the findings that need no simulation."""

from __future__ import annotations

from rlrun.exports.resolve import Export
from rlrun.validation.contradictions import metadata_findings, order_findings, sign_findings
from rlrun.validation.findings import Finding
from rlrun.validation.motion_rules import motion_findings
from rlrun.validation.normalizer_rules import training_findings
from rlrun.validation.unusual import unusual_findings

_RULES = (
    *(metadata_findings, order_findings, sign_findings),
    *(motion_findings, training_findings, unusual_findings),
)


def static_findings(spec: Export) -> list[Finding]:
    """Contradictions and unusual settings, waived or not."""
    return [found for rule in _RULES for found in rule(spec)]
