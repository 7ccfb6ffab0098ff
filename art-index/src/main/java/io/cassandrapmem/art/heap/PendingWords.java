package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.medium.Medium;
import java.util.ArrayDeque;
import org.agrona.collections.Long2ObjectHashMap;

/**
 * The heap's words as a shard's writer sees them. A lookup tries the commit being built first, then the commits that
 * are in the log's queue but not applied yet, newest first, and then the medium.
 *
 * <p>Waiting commits are kept in ticket order. Not thread-safe: guarded by the shard's lock.
 */
final class PendingWords {
    private final Medium medium;
    private final ArrayDeque<Waiting> waiting = new ArrayDeque<>();
    /**
     * Maps a word's address to the newest waiting commit that sets the word, so that the cost of a lookup does not
     * depend on the number of waiting commits.
     */
    private final Long2ObjectHashMap<Waiting> newest = new Long2ObjectHashMap<>();

    private WordMap building = new WordMap();

    PendingWords(Medium medium) {
        this.medium = medium;
    }

    long get(long address) {
        long value = building.get(address);
        if (value != WordMap.ABSENT) {
            return value;
        }
        Waiting commit = waiting.isEmpty() ? null : newest.get(address);
        return commit == null ? CheckedWord.load(medium, address) : commit.words.get(address);
    }

    void put(long address, long value) {
        building.put(address, value);
    }

    WordMap building() {
        return building;
    }

    /**
     * Keeps the words of the commit just built visible to {@link #get}, until {@link #forgetUpTo} reaches its ticket.
     */
    void keepUntil(long ticket) {
        assert waiting.isEmpty() || waiting.getLast().ticket < ticket : "tickets must increase";
        Waiting commit = new Waiting(building, ticket);
        waiting.add(commit);
        for (int i = 0; i < building.size(); i++) {
            newest.put(building.address(i), commit);
        }
        building = new WordMap();
    }

    /**
     * Drops the waiting commits that have been applied. Must be called before any block that those commits freed is
     * reused. Otherwise {@link #get} would return their old values for addresses that now lie in a new block.
     */
    void forgetUpTo(long appliedTicket) {
        while (!waiting.isEmpty() && waiting.getFirst().ticket <= appliedTicket) {
            Waiting commit = waiting.removeFirst();
            for (int i = 0; i < commit.words.size(); i++) {
                long address = commit.words.address(i);
                if (commit.equals(newest.get(address))) {
                    newest.remove(address);
                }
            }
        }
    }

    private static final class Waiting {
        final WordMap words;
        final long ticket;

        Waiting(WordMap words, long ticket) {
            this.words = words;
            this.ticket = ticket;
        }
    }
}
