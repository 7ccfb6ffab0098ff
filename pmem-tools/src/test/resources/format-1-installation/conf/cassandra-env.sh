MAX_HEAP_SIZE=1G
# >>> cassandra-pmem: scripts/install --uninstall removes this block
CLASSPATH="$CASSANDRA_HOME/lib/pmem/overlay/*:$CASSANDRA_HOME/lib/pmem/engine/*:$CLASSPATH"
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$CASSANDRA_HOME/lib/pmem/pmdk"
# <<< cassandra-pmem
