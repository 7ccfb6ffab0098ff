package io.cassandrapmem.art.sim;

/** What a crash does to the stores that are not durable yet. */
public enum Fault {
    /** Power is lost, and all of them with it. */
    DROP,
    /** Power is lost just after all of them were written back. */
    KEEP,
    /** Power is lost, and each line, word, page or sector is left with some value that it has had since it was durable. */
    TEAR,
    /** The process dies. They are all still there, and still not durable. */
    KILL
}
