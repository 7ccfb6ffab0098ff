package io.cassandrapmem.system.differential;

/**
 * A statement to run on both tables of {@link Twins}. In its CQL, {@code $table} and {@code $memtable} are replaced by
 * each table's name and memtable configuration.
 */
sealed interface Step {
    Fragment cql();

    /** @param timestamp the write timestamp, or null to let the node choose it */
    record Write(Fragment cql, int nowSeconds, Long timestamp) implements Step {}

    record Read(Fragment cql, int nowSeconds, int pageRows, int mostPages) implements Step {}

    /** DDL or TRUNCATE. It must succeed. */
    record TableChange(Fragment cql) implements Step {}

    /** DDL for a user type, which both tables share. It runs once, and must succeed. */
    record TypeChange(Fragment cql) implements Step {}
}
