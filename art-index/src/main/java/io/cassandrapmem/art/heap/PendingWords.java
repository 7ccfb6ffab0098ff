package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.medium.Medium;
import java.util.ArrayDeque;
import org.agrona.collections.Long2ObjectHashMap;

/**
 * The heap as a shard's writer sees it: the words of the commit being built, over those of commits that still wait for
 * the log, over the medium.
 */
final class PendingWords {
    private final Medium medium;
    private final ArrayDeque<Waiting> waiting = new ArrayDeque<>();
    /** The last waiting commit to set each word, so that a load costs the same however many wait. */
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

    /** Keeps the words of the commit just built in view until its ticket is applied. */
    void keepUntil(long ticket) {
        Waiting commit = new Waiting(building, ticket);
        waiting.add(commit);
        for (int i = 0; i < building.size(); i++) {
            newest.put(building.address(i), commit);
        }
        building = new WordMap();
    }

    /** Must precede the reuse of any block that these commits freed, or their words would show through the new one. */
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
