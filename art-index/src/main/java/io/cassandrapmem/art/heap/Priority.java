package io.cassandrapmem.art.heap;

/**
 * How much of the heap's reserve of free pages a commit may use. The reserve ensures that data can be deleted from a
 * heap that is too full for ordinary writes.
 */
public enum Priority {
    /** The commit adds data, and may not use the reserve. */
    WRITE,
    /** The commit deletes data but must write a little to do so. It may use half of the reserve. */
    DELETE,
    /** The commit frees space, or is needed before space can be freed. It may use the whole reserve. */
    RECLAIM
}
