package io.cassandrapmem.art.heap;

/** Makes a shard's commits durable and then applies them, in order. A ticket is the position after a commit's record. */
interface Journal {
    /**
     * Takes a commit, under the shard's lock. If it throws without blowing the fuse, nothing has changed.
     *
     * @param words the new value of each word that readers may already see
     * @param blocks the length of each new block, which is written but not flushed
     */
    long append(WordMap words, WordMap blocks, Priority priority);

    /** Returns once the commit is durable and applied. Needs no lock. */
    void await(long ticket);

    /** The newest ticket that readers see. */
    long applied();

    /** Returns, under the shard's lock, the newest ticket whose freed blocks replay can no longer spoil. */
    long release();

    /** Leaves nothing to replay. No commit may be under way. */
    void drain();
}
