"""Create a virtual environment that can run Spark with Delta: `set_up.py VENV PINS JAVA`. Needs only Python."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DELTA_GROUPS = ("io.delta", "io.unitycatalog")  # Spark has all else that Delta needs

POM = """<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>x</artifactId><version>0</version>
<dependencies><dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>
</dependencies></project>"""


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(part) for part in command], capture_output=True, text=True, cwd=ROOT)


def must(remedy: str, *command: object) -> str:
    done = run(*command)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\n{remedy}".lstrip())
    return done.stdout.strip()


def install_packages(venv: Path, pins: Path) -> None:
    python, uv = venv / "bin/python", shutil.which("uv", path=f"{venv}/bin{os.pathsep}{os.environ['PATH']}")
    if not python.exists():
        create = [uv, "venv", "--python", sys.executable] if uv else [sys.executable, "-m", "venv"]
        must("Install Python's venv module (Debian: python3-venv), or uv.", *create, venv)
    remedy = "The Python packages could not be installed."
    if not uv:
        must(remedy, python, "-m", "pip", "install", *re.findall(r"^uv==\S+", pins.read_text(), re.MULTILINE))
        uv = str(venv / "bin/uv")
    must(remedy, uv, "pip", "install", "--python", python, "--compile-bytecode", "-r", pins, "-e", ROOT)


def installed_java() -> str | None:
    java = shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else None)
    version = re.search(r'version "(\d+)', run(java, "-version").stderr) if java else None
    return version[1] if version else None


def provide_java(own: Path, version: str) -> None:
    link = own / "java"
    if not link.is_dir() and installed_java() != version:
        remedy = f"Install Java {version}, or micromamba, then repeat this."
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None) or sys.exit(remedy)
        print(f"Installing Java into {own}")
        channel = ["--override-channels", "-c", "conda-forge"]
        must(remedy, conda, "create", "-y", "-p", own / "conda", *channel, f"openjdk={version}")
        link.unlink(missing_ok=True)
        link.symlink_to(own / "conda/lib/jvm")


def point_spark_scripts_here(venv: Path, own: Path) -> None:
    """They would look for Python and Java on PATH, and so work only in an activated environment."""
    python = venv / "bin/python"
    home = must("pyspark is missing.", python, "-c", "import pyspark; print(pyspark.__path__[0])")
    lines = [
        f"export SPARK_HOME={shlex.quote(home)}",
        f'[ -n "$PYSPARK_PYTHON" ] || export PYSPARK_PYTHON={shlex.quote(str(python))}',
        *([f"export JAVA_HOME={shlex.quote(str(own / 'java'))}"] if (own / "java").is_dir() else []),
    ]
    script = venv / "bin/find-spark-home"
    script.unlink(missing_ok=True)  # it may be a link into uv's cache
    script.write_text("\n".join(lines) + "\n")


def fetch_jars(venv: Path, folder: Path) -> None:
    asking = "import scoreaudit.spark.launcher as l; print(l.delta_coordinates(), ','.join(l.delta_jars.IN_SPARK))"
    coordinates, excluded = must("delta-spark is missing.", venv / "bin/python", "-c", asking).split()
    group, artifact, version = coordinates.split(":")
    wanted = f"*{artifact}-{version}.jar"
    if any(folder.glob(wanted)):
        return
    print(f"Fetching {coordinates}")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if given := os.environ.get("SCOREAUDIT_JARS"):
            found = list(Path(given).glob("*.jar"))
        else:
            if shutil.which("mvn"):  # it knows the site's mirrors and certificates, which Spark's Ivy may not
                (scratch / "pom.xml").write_text(POM.format(group, artifact, version))
                copying = [f"-DoutputDirectory={scratch}/jars", "-Dmdep.prependGroupId=true"]
                run("mvn", "-B", "-f", scratch / "pom.xml", "dependency:copy-dependencies", *copying)
            if not any(scratch.glob(f"jars/{wanted}")):
                (scratch / "nothing.py").touch()
                ivy = ["--conf", f"spark.jars.ivy={scratch}", "--packages", coordinates, "--exclude-packages", excluded]
                run(venv / "bin/spark-submit", *ivy, scratch / "nothing.py")
            found = [jar for jar in scratch.glob("jars/*.jar") if jar.name.startswith(DELTA_GROUPS)]
        if not any(jar.match(wanted) for jar in found):
            sys.exit(f"Could not fetch {coordinates}. Put its jars in a folder, and name that in SCOREAUDIT_JARS.")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for jar in sorted(found, key=lambda jar: jar.match(wanted)):  # last, since it marks the folder as complete
            shutil.copy(jar, folder)


def main(venv: Path, pins: Path, java: str) -> None:
    own = venv / "share/scoreaudit"
    print(f"Installing Python packages into {venv}", flush=True)
    install_packages(venv, pins)
    own.mkdir(parents=True, exist_ok=True)
    provide_java(own, java)
    point_spark_scripts_here(venv, own)
    fetch_jars(venv, own / "jars")
    print("Trying Spark and Delta on a small run, which also makes later starts quicker", flush=True)
    must("Spark with Delta does not work here.", venv / "bin/python", ROOT / "scripts/first_run.py")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), sys.argv[3])
