package io.cassandrapmem.art.heap;

/**
 * Makes a shard's commits durable and then applies them, in order. To apply a commit is to store its words in place,
 * where readers see them. A commit's <b>ticket</b> is the journal position just after its record.
 */
interface Journal {
    /**
     * Appends a commit. The caller must hold the shard's lock. If this method throws and {@link FailStop#hasFailed} is
     * false, nothing has changed.
     *
     * @param words the address and new value of each word that readers can already reach
     * @param blocks the address and length of each new block. The blocks have been written but not flushed.
     * @return the commit's ticket, which is positive
     */
    long append(WordMap words, WordMap blocks, Priority priority);

    /** Returns once the commit with this ticket is durable and applied. The caller need not hold the shard's lock. */
    void await(long ticket);

    /** Returns the ticket of the newest commit that readers can see. The caller must hold the shard's lock. */
    long applied();

    /**
     * Returns a ticket such that the blocks freed by commits up to it can be reused without a later replay corrupting
     * their new content. May flush to get there. The caller must hold the shard's lock.
     */
    long prepareBlockReuse();

    /**
     * Makes every appended commit durable in place, so that nothing is left to replay. No append may be in progress.
     */
    void drain();

    /** Overwrites the blocks that the records of earlier commits carry. The caller need not hold the shard's lock. */
    void erase();
}
