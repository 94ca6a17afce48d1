"""Makes traces as a user would, and reads them as plain JSON."""

import json
import os
import subprocess
import sys

ZLUDA_PY = [sys.executable, "-m", "zluda_py"]


def command_line(*words, **environment):
    command = [*ZLUDA_PY, *map(str, words)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=240)


class Trace:
    """A call has its return's fields as well, and the launches and other work `beneath` it."""

    def __init__(self, path, process=None):
        self.path, self.process = path, process
        self.records = [json.loads(line, parse_constant=_refuse) for line in path.read_text().splitlines()]
        calls = {}
        for record in self.records:
            if record["kind"] == "call":
                calls[record["pid"], record["id"]] = record | {"beneath": []}
            elif record["kind"] == "return":
                calls[record["pid"], record["id"]].update(
                    record, time=(calls[record["pid"], record["id"]]["time"], record["time"])
                )
            elif record.get("call"):
                calls[record["pid"], record["call"]]["beneath"].append(record)
        self.calls = list(calls.values())

    def of_kind(self, kind):
        return [record for record in self.records if record["kind"] == kind]

    def named(self, *names):
        return [call for call in self.calls if call["name"] in names]

    def only(self, name):
        (call,) = self.named(name)
        return call


def traced(folder, *command, device="cpu", driver=None, **environment):
    options = [
        "--device",
        device,
        "--trace",
        folder / "trace.jsonl",
        *(["--driver", driver] if driver else []),
    ]
    return Trace(folder / "trace.jsonl", command_line("run", *options, "--", *command, **environment))


def _refuse(word):
    raise ValueError(f"{word} is not JSON")
