package io.cassandrapmem.art.heap;

/** How deep a commit may reach into the pages that a nearly full heap holds back, so that it can always be emptied. */
public enum Priority {
    /** Adds data, and leaves the whole reserve. */
    WRITE,
    /** Deletes data by writing a little, and may take half of the reserve. */
    DELETE,
    /** Frees space, or is needed before space can be freed, and may take it all. */
    RECLAIM
}
