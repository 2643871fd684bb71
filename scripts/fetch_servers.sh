#!/usr/bin/env bash
# Fetch what the tests of S3 and HDFS run on loopback: `fetch_servers.sh VENV FOLDER`. Needs micromamba and mvn.
set -euo pipefail
venv=$1 folder=$2
hadoop=$(basename "$venv"/lib/*/site-packages/pyspark/jars/hadoop-client-api-*.jar .jar)
mkdir -p "$folder"
[ -x "$folder/seaweedfs/bin/weed" ] || micromamba create -q -y -p "$folder/seaweedfs" --override-channels -c conda-forge seaweedfs
for artifact in hadoop-aws hadoop-client-minicluster; do
    cat >"$folder/pom.xml" <<POM
<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>x</artifactId><version>0</version>
<dependencies><dependency><groupId>org.apache.hadoop</groupId><artifactId>$artifact</artifactId>
<version>${hadoop##*-}</version></dependency></dependencies></project>
POM
    mvn -q -B -f "$folder/pom.xml" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$artifact"
done
