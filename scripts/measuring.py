"""The time and peak memory of one esltr command, as a whole process."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Used:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def measured(*words):
    """A process inherits its parent's peak memory, so a small one stands between it and the caller."""
    between = subprocess.run([sys.executable, __file__, *map(str, words)], stdout=subprocess.PIPE, check=True)
    return Used(*json.loads(between.stdout))


if __name__ == "__main__":
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "esltr", *sys.argv[1:]], stdout=subprocess.PIPE) as process:
        output, (_, status, usage) = process.stdout.read().decode(), os.wait4(process.pid, 0)
    print(
        json.dumps(
            [time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output]
        )
    )
    sys.exit(os.waitstatus_to_exitcode(status))
