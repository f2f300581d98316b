import argparse
import importlib
import platform
import warnings

import torch

import relcore

TOPICS = [
    "lifting",
    "cells",
    "aggregation",
    "curvature",
    "rewiring",
    "rewiring_methods",
    "encodings",
    "influence",
    "advice",
    "training",
    "layers",
    "trials",
    "predicting",
    "sampling",
    "scaling",
    "extremes",
    "interfaces",
    "gpu",
    "dispatch",
    "molecules",
]


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description="Prints Markdown tables. Data sets load from RELCORE_DATA.",
    )
    parser.add_argument("topics", nargs="+", choices=TOPICS)
    parser.add_argument(
        "--threads", type=int, default=torch.get_num_threads(), help="for both sides"
    )
    parser.add_argument("--data", nargs="+", help="only these data sets, graph families or parts")
    parser.add_argument(
        "--models", nargs="+", help="training, dispatch, predicting: only these models"
    )
    parser.add_argument(
        "--compile", action="store_true", help="training: also time PyG under torch.compile"
    )
    parser.add_argument("--memory", action="store_true", help="training: also measure peak memory")
    parser.add_argument("--seed", type=int, default=0, help="interfaces: of the first graph")
    parser.add_argument(
        "--commands",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="interfaces: also time the command line",
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    print(f"{platform.machine()}, {options.threads} threads, {relcore.build_info()}")
    for topic in options.topics:
        importlib.import_module(f"benchmarks.{topic}").main(options)


if __name__ == "__main__":
    main()
