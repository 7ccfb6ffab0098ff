package io.cassandrapmem.art.sim;

/** What a crash does to the stores that are not durable yet. */
public enum Fault {
    /** Power is lost, and all stores that are not durable are lost. */
    DROP,
    /** Power is lost just after all stores were written back, so none is lost. */
    KEEP,
    /**
     * Power is lost, and each line, word, page or sector keeps some value that it has had since it was last durable.
     */
    TEAR,
    /** The process dies. All stores remain visible, and those that were not durable are still not durable. */
    KILL
}
