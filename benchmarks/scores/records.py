"""A sweep's results from the records that are kept here. It needs none of the data."""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from relcore.experiments import read_config
from relcore.experiments.sweep.config import Cell
from relcore.experiments.sweep.results import SweepResult
from relcore.experiments.training import Trial
from relcore.settings import TRAIN

RECORDS = Path(__file__).parent / "records"


def _key(data: str, settings: dict[str, Any]) -> str:
    return json.dumps([data, settings], sort_keys=True)


def _key_of(cell: Cell) -> str:
    return _key(cell.data, cell.settings.up_to(TRAIN))


@cache
def recorded(name: str) -> SweepResult:
    """Every record must belong to the sweep as it ships, so that no score is left out of it."""
    config = read_config(name)
    result, known = SweepResult(config, RECORDS / name), set(map(_key_of, config.cells))
    trials: dict[str, dict[int, Trial]] = defaultdict(dict)
    metrics = {}
    for path in sorted((RECORDS / name / "trials").glob("*.json")):
        record = json.loads(path.read_text(encoding="utf-8"))
        key, trial = _key(record["data"], record["settings"]), Trial(**record["trial"])
        if key not in known or trial.seed in trials[key]:
            raise ValueError(f"{name} has a stale or repeated record: {key}, seed {trial.seed}")
        trials[key][trial.seed], metrics[key] = trial, record["metric"]
    for cells in config.rivals():
        rivals = {cell: trials[_key_of(cell)] for cell in cells if _key_of(cell) in metrics}
        result.metrics |= {cell: metrics[_key_of(cell)] for cell in rivals}
        if rivals:
            result.add(rivals, may_pool=False)
    return result
