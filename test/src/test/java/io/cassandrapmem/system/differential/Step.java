package io.cassandrapmem.system.differential;

/** One thing to do to both twins. In its CQL, {@code $table} and {@code $memtable} stand for those of each side. */
sealed interface Step {
    Fragment cql();

    /** @param timestamp null leaves the choice to the node */
    record Write(Fragment cql, int nowSeconds, Long timestamp) implements Step {}

    record Read(Fragment cql, int nowSeconds, int pageRows, int mostPages) implements Step {}

    /** DDL or TRUNCATE. It must succeed. */
    record TableChange(Fragment cql) implements Step {}

    /** DDL for what the twins share. It runs once, and must succeed. */
    record TypeChange(Fragment cql) implements Step {}
}
