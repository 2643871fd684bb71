"""Prove that a run works. It leaves numba's kernels compiled, and an archive of the JVM's classes that loads faster."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import scoreaudit
from scoreaudit.spark.launcher import CLASS_ARCHIVE, FOR_SMALL_WORK, JAVA_OPTIONS
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State

draft = CLASS_ARCHIVE.with_suffix(".part")
options = " ".join([*JAVA_OPTIONS, *FOR_SMALL_WORK, f'"-XX:ArchiveClassesAtExit={draft}"'])
spark = scoreaudit.local_spark({"spark.driver.extraJavaOptions": options})
with tempfile.TemporaryDirectory() as temporary:
    folder, state = Path(temporary), simulate_state(State(schools=14, years=2, grades=(3, 4), subjects=("math",)))
    state.responses.to_csv(folder / "responses.csv", index=False)
    state.keys.to_csv(folder / "keys.csv", index=False)
    summary = scoreaudit.run(folder / "responses.csv", folder / "keys.csv", folder / "warehouse")
    assert summary.rows_used == len(state.responses)

# The JVM writes the archive as it exits, which it does when its input closes.
gateway: Any = spark.sparkContext._gateway
java: subprocess.Popen[bytes] = gateway.proc
spark.stop()
java.communicate()
if draft.exists():
    draft.replace(CLASS_ARCHIVE)
