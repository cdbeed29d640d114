"""What an export's scores must pass, whether they are new or those of a reused snapshot."""

from pathlib import Path

from kitaru2tracegrad.errors import CommandFailed, UserError
from kitaru2tracegrad.export.inputs import Inputs
from kitaru2tracegrad.scores.direction import BUILT_IN, BUILT_IN_PREFIX, doubt_of_names
from kitaru2tracegrad.scores.identity import require_same_judge
from kitaru2tracegrad.scores.stored import ScoreRule
from kitaru2tracegrad.snapshot.format import Fingerprint


def check_reused_scores(made: Fingerprint, inputs: Inputs, folder: Path) -> None:
    _require_known_direction(made, folder)
    check_evaluation(inputs)
    check_judge(inputs, made.judge_fingerprint, made.score_rule)


def check_evaluation(inputs: Inputs) -> None:
    if inputs.ledger:
        inputs.ledger.check_evaluation(inputs.selection.evaluation_name)


def check_judge(inputs: Inputs, fingerprint: str, rule: ScoreRule) -> None:
    """Apart from the rest, so that a conflict is refused before any nodes are fetched."""
    if inputs.ledger:
        inputs.ledger.check_judge(fingerprint, rule)
    if manifest := inputs.manifest:
        change = f'To change for good, set "judge_fingerprint": "{fingerprint}".'
        require_same_judge(manifest.judge_fingerprint, fingerprint, rule, manifest.path, change)


def _require_known_direction(made: Fingerprint, folder: Path) -> None:
    """Format 1 took any number from 0 to 1 for a quality. Only its names can tell against that."""
    if made.format_version > 1 or made.score_rule.source != "score":
        return
    evaluator = made.judge_fingerprint.partition("@")[0]
    doubt = doubt_of_names(made.evaluation_name, evaluator)
    if why := BUILT_IN if evaluator.startswith(BUILT_IN_PREFIX) else doubt and doubt.why:
        raise CommandFailed(
            UserError.SCORE_DIRECTION_UNKNOWN,
            f"{folder} takes a high {made.evaluation_name} for good, which it may not be: {why}",
            "--refresh --scale 1..0  if lower is better",
            "--refresh --scale 0..1  if higher is better",
            remedy="Add one of these. If the judge gives verdicts, `--refresh` alone may do.",
        )
