"""The evaluator that a stock ShinkaEvolve scheduler runs. It gives the audited verdict."""

import argparse
import sys
from pathlib import Path

from leanevolve.campaign.goals import metrics
from leanevolve.campaign.scoring import score_files
from leanevolve.core.errors import LeanEvolveError, as_known
from leanevolve.core.files import write_json
from leanevolve.views.terminal import show_error


def evaluate(program: Path, results: Path, config: Path | None) -> None:
    # Shinka ignores the exit status, so a fault must not leave an earlier verdict in place.
    write_json(results / "correct.json", {"correct": False, "error": "No verdict was reached."})
    write_json(results / "metrics.json", {"combined_score": 0.0, "public": {}, "private": {}})
    try:
        [(verdict, text)], containment = score_files(config, [program], audit=True, workers=1)
    except LeanEvolveError as error:
        write_json(results / "correct.json", {"correct": False, "error": error.message})
        raise
    write_json(results / "metrics.json", metrics(verdict, text, containment=containment))
    correct = {"correct": verdict.failure is None, "error": verdict.reason or None}
    write_json(results / "correct.json", correct)
    print(f"Score {verdict.score} of {verdict.possible}.")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m leanevolve.evaluate", description=__doc__)
    parser.add_argument("--program_path", type=Path, required=True, help="The candidate.")
    parser.add_argument("--results_dir", type=Path, required=True, help="Where the verdict goes.")
    parser.add_argument("--config", type=Path, help="The evolve.json; by default, the nearest.")
    arguments = parser.parse_args()
    try:
        evaluate(arguments.program_path, arguments.results_dir, arguments.config)
    except (LeanEvolveError, OSError) as fault:
        error = as_known(fault)
        show_error(error)
        return error.exit_class
    return 0


if __name__ == "__main__":
    sys.exit(main())
