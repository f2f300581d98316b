"""relcore sweep"""

from argparse import Namespace

from relcore.cli.entry import Outcome
from relcore.data.description import in_words
from relcore.errors import check_integer
from relcore.experiments import read_config, sweep
from relcore.experiments.sweep.tables import markdown


def main(arguments: Namespace) -> Outcome:
    config = read_config(arguments.config, data_dir=arguments.data_dir, device=arguments.device)
    if arguments.trials is not None:
        config.trials = check_integer("trials", arguments.trials, 1)
    result = sweep(
        config,
        arguments.output,
        data_dir=arguments.data_dir,
        workers=arguments.workers,
        ray=arguments.ray,
        progress=not arguments.quiet,
    )
    read = "".join(f"Read {in_words(each)}\n" for each in result.read)
    summary = (
        f"{read}\n{markdown(result)}\nRan {result.newly_run} new trials. Tables and plots are in "
        f"{result.folder}."
    )
    failures = [
        {"cell": result.describe(f.cell), "seed": f.seed, "error": f.message}
        for f in result.failures
    ]
    if failures:
        summary += (
            f"\n{len(failures)} trials failed (see failures.csv), first {failures[0]['cell']}: "
            f"{failures[0]['error']}"
        )
    report = {
        "output": str(result.folder),
        "read": result.read,
        "newly_run": result.newly_run,
        "results": result.rows(),
        "failures": failures,
    }
    if config.tune:
        report |= {"chosen": result.trial_rows(), "tuning": result.tuning_rows()}
    return Outcome(summary, report, 1 if failures else 0)
