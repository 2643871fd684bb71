"""Where Delta's jars are on this machine, and which of their dependencies Spark need not fetch."""

import os
import sys
from pathlib import Path

from scoreaudit.errors import InputError

OWN_FOLDER = Path(sys.prefix) / "share" / "scoreaudit"  # `make setup` fills it

# Delta's POMs name these, but Spark has its own. Ivy would fail on any for which ~/.m2 has a POM and no jar.
IN_SPARK = (
    "org.apache.hadoop:hadoop-client-api",
    "org.apache.hadoop:hadoop-client-runtime",
    "org.apache.parquet:parquet-hadoop",
    "org.apache.logging.log4j:log4j-slf4j2-impl",
    "org.apache.logging.log4j:log4j-api",
    "com.fasterxml.jackson.core:jackson-annotations",
    "com.fasterxml.jackson.core:jackson-core",
    "com.fasterxml.jackson.core:jackson-databind",
    "com.google.code.findbugs:jsr305",
    "com.fasterxml.jackson.datatype:jackson-datatype-jdk8",
    "org.roaringbitmap:RoaringBitmap",
    "org.slf4j:slf4j-api",
)


def jars() -> list[Path]:
    named = os.environ.get("SCOREAUDIT_JARS")
    found = sorted(Path(named or OWN_FOLDER / "jars").resolve().glob("*.jar"))
    if named and not found:
        raise InputError(f"SCOREAUDIT_JARS: {named} holds no jars. Name the folder with Delta's jars, or unset it.")
    return found
