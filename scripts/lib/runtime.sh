# shellcheck shell=bash
# Where the jars are. A release has them in lib/. A checkout builds them into build/runtime/FINGERPRINT, which is
# never changed afterwards, so that a rebuild cannot overwrite a jar of a running node. Both have these folders:
#
#   overlay/    the patched Cassandra classes
#   engine/     the engine, the tree and LLPL
#   cassandra/  Cassandra and its libraries
#   tools/      the programs behind scripts/, which are never on a node's class path
#   sources/    what scripts/install needs to rebuild overlay/ and engine/ for another release of Cassandra

CASSANDRA_STRESS=org.apache.cassandra:apache-cassandra:4.0-alpha2:tar.gz:bin
ASYNC_PROFILER=tools.profiler:async-profiler:4.1

is_release() {
    [[ ! -f $ROOT/pom.xml ]]
}

# Sets JAVA.
use_java() {
    JAVA=${JAVA_HOME:+$JAVA_HOME/bin/}java
    command -v "$JAVA" >/dev/null || die "cannot find $JAVA. Install JDK 17, or point JAVA_HOME at a JDK."
}

require_maven() {
    use_java
    command -v mvn >/dev/null || die "cannot find mvn. Install Maven 3.8 or later."
    local version
    version=$("$JAVA" -XshowSettings:properties -version 2>&1 | awk '$1 == "java.specification.version" { print $3 }')
    [[ $version == 17 ]] || die "the build needs JDK 17, and $JAVA is version $version. Point JAVA_HOME at JDK 17."
}

# maven WHAT ARGUMENTS...: runs Maven, silently unless it fails.
maven() {
    local what=$1 log=$BUILD/${1// /-}.log
    shift
    require_maven
    (cd "$ROOT" && mvn --batch-mode --no-transfer-progress "$@") </dev/null >"$log" 2>&1 && return
    grep --max-count 12 '^\[ERROR\] .' "$log" >&2 || true
    die "$what failed. Maven's output is in $log."
}

source_fingerprint() {
    cd "$ROOT" || return
    find pom.xml scripts/lib/runtime.sh art-index cassandra-patches pmem-engine pmem-tools \
        \( -path '*/src/test' -o -regex '[^/]*/target' \) -prune -o -type f -print0 |
        LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -c1-16
}

build_runtime() {
    local into=$1 stage=$BUILD/runtime.partial
    [[ -d $into ]] && return
    say "Building the engine ..."
    rm -rf "$stage"
    mkdir -p "$stage"/{overlay,engine} "$BUILD/runtime"
    maven "the build" package --projects pmem-tools --also-make -Dmaven.test.skip=true \
        -Doutput.folder=target/runtime "-Druntime.directory=$stage"
    mv "$stage"/cassandra/cassandra-patches-*.jar "$stage/overlay"
    mv "$stage"/cassandra/{pmem-engine,art-index,llpl,jspecify}-*.jar "$stage/engine"
    mv "$stage"/cassandra/picocli-*.jar "$stage/tools"
    local patches=$ROOT/cassandra-patches
    mkdir "$stage/sources"
    cp -r "$patches"/{patches,backports,src/build/java/ApplyPatches.java,target/runtime/build-tools/java-diff-utils.jar} \
        "$patches"/src/main/* "$ROOT"/pmem-engine/src/main/* "$stage/sources"
    # Deletes the builds that no script has used for five minutes. A running node keeps its jars open, so only a node
    # that is still starting needs the files of an old build.
    find "$BUILD/runtime" -mindepth 1 -maxdepth 1 -mmin +5 -exec rm -rf {} +
    mv "$stage" "$into"
}

# Sets JAVA, LIB, STOCK_CLASS_PATH, ENGINE_CLASS_PATH and JAMM_JAR, building first if the sources have changed.
use_runtime() {
    use_java
    local lib=$ROOT/lib
    if ! is_release; then
        lib=$BUILD/runtime/$(source_fingerprint)
        [[ -d $lib ]] || locked runtime build_runtime "$lib"
        # Marks the build as in use, so that build_runtime keeps it. This fails in a read-only checkout, which is
        # harmless because no rebuild can run there.
        touch --no-create "$lib" 2>/dev/null || true
    fi
    LIB=$lib
    STOCK_CLASS_PATH="$lib/cassandra/*"
    ENGINE_CLASS_PATH="$lib/overlay/*:$lib/engine/*:$STOCK_CLASS_PATH"
    JAMM_JAR=$(printf %s "$lib"/cassandra/jamm-*.jar)
}

# Lets child processes find PMDK, fetching it if need be.
use_pmdk() {
    "$ROOT/scripts/lib/fetch-pmdk" || exit
    if [[ -d $BUILD/pmdk ]]; then
        export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$BUILD/pmdk
    fi
}

# Prints a temporary directory that is not mounted noexec, so that the JVM can load native libraries that it unpacks.
executable_tmp() {
    local directory probe
    for directory in /tmp "${TMPDIR:-/tmp}" /var/tmp "$BUILD" "${HOME:-/tmp}"; do
        probe=$(mktemp -p "$directory" 2>/dev/null) || continue
        if chmod +x "$probe" && [[ -x $probe ]]; then
            rm "$probe"
            readlink -f "$directory"
            return
        fi
        rm "$probe"
    done
    die "neither /tmp nor /var/tmp is writable and mounted without noexec. Point TMPDIR at a directory that is."
}

# exec_tool CLASS ARGUMENTS...: replaces the shell with a short-lived program of pmem-tools.
exec_tool() {
    use_runtime
    local tmp
    tmp=$(executable_tmp) || exit
    exec "$JAVA" "@$ROOT/config/cassandra-jvm.options" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
        "-Dlogback.configurationFile=$ROOT/config/logback-tools.xml" "-Djava.io.tmpdir=$tmp" "-Djna.tmpdir=$tmp" \
        "-Dcassandrapmem.root=$ROOT" "-Dcassandrapmem.lib=$LIB" "-Dcassandrapmem.jamm=$JAMM_JAR" \
        "-Dcassandrapmem.classpath.stock=$STOCK_CLASS_PATH" "-Dcassandrapmem.classpath.engine=$ENGINE_CLASS_PATH" \
        -cp "$LIB/tools/*:$ENGINE_CLASS_PATH" "$@"
}

fetch_stress() {
    local into=$1 stage=$BUILD/stress.partial
    [[ -d $into/licenses ]] && return
    say "Fetching cassandra-stress ..."
    rm -rf "$stage" "$into"
    maven "fetching cassandra-stress" --non-recursive dependency:copy \
        "-Dartifact=$CASSANDRA_STRESS" "-DoutputDirectory=$stage"
    mkdir -p "$stage/jars/licenses"
    tar -xzf "$stage"/*.tar.gz -C "$stage/jars" --no-same-owner --transform 's,.*/,,' \
        --wildcards --no-wildcards-match-slash '*/lib/*.jar' '*/tools/lib/stress.jar'
    tar -xzf "$stage"/*.tar.gz -C "$stage/jars/licenses" --no-same-owner --transform 's,.*/,,' \
        --wildcards --no-wildcards-match-slash '*/lib/licenses/*.txt' '*/LICENSE.txt' '*/NOTICE.txt'
    mv "$stage/jars" "$into"
    rm -rf "$stage"
}

# Sets JAVA and STRESS_CLASS_PATH. Maven has no 5.0 build of cassandra-stress; the 4.0 alpha works with a 5.0 node.
use_stress() {
    use_java
    local lib=$ROOT/lib/stress
    if ! is_release; then
        lib=$BUILD/stress
        [[ -d $lib/licenses ]] || locked stress fetch_stress "$lib"
    fi
    # shellcheck disable=SC2034 # read by the script that sources this file
    STRESS_CLASS_PATH="$lib/*"
}

# Sets BENCH_JAR.
use_bench() {
    BENCH_JAR=$ROOT/lib/bench.jar
    if ! is_release; then
        say "Building the benchmark ..."
        locked runtime maven "building the benchmark" package --projects test --also-make -Dmaven.test.skip=true \
            -Doutput.folder=target/bench
        # shellcheck disable=SC2034 # read by the script that sources this file
        BENCH_JAR=$(printf %s "$ROOT"/test/target/bench/system-tests-*.jar)
    fi
}

# Sets PROFILER_LIBRARY to the native library of async-profiler.
use_profiler() {
    ! is_release || die "a flame graph needs a checkout of the sources, because Maven fetches the profiler."
    PROFILER_LIBRARY=$BUILD/profiler/linux-x64/libasyncProfiler.so
    [[ -f $PROFILER_LIBRARY ]] || maven "fetching async-profiler" --non-recursive dependency:unpack \
        "-Dartifact=$ASYNC_PROFILER" "-DoutputDirectory=$BUILD/profiler" -Dmdep.overWriteReleases=true
}
