"""A kind of run that needs no torch. It runs until its directory contains a file named `finish`."""

import os
import time
from pathlib import Path

from chainkit.errors import ChainkitError
from chainkit.runs.events import EvaluationCompleted, ResultReported, StageStarted, StepCompleted
from chainkit.runs.failures import wrap_pretrained_errors


def train_model(run, progress):
    run.read_data("words.txt")
    yield StageStarted("count", 0, 10, "cpu", "words")
    for step in (1, 2, 3):
        yield StepCompleted("count", step, step, 1 / step, 1234, 90)
        yield EvaluationCompleted("count", step, step, {"ulas": step / 10}, True)
    match run.config.options.get("failure"):
        case "memory":
            bytearray(1 << 60)
        case "model":
            with wrap_pretrained_errors("no/such-model"):
                raise OSError("no/such-model is not a local directory")
        case "bug":
            raise KeyError("[bold]oops")
    while not (run.directory / "finish").exists():
        time.sleep(0.02)
        progress("Counting", 1, 2)
    yield ResultReported({"ulas": 0.5})


def create_predictor(workspace, run):
    load_time = time.time_ns()

    def count_numbers(limit):
        for number in range(1, limit + 1):
            queries.append(str(number))
            yield {"count": number}
            time.sleep(0.01)

    def answer_query(query):
        print("libraries print")
        if isinstance(query, int):
            return count_numbers(query)
        if query == "reject":
            raise ChainkitError("Invalid query", "The query was rejected.")
        if query == "crash":
            os._exit(1)
        if query.startswith("wait "):
            Path(query[5:] + ".started").touch()
            while not Path(query[5:]).exists():
                time.sleep(0.02)
        queries.append(query)
        return {"queries": queries, "load_time": load_time}

    queries = []
    return answer_query
