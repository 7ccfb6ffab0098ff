package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.medium.Medium;
import java.util.ArrayList;
import java.util.List;
import org.agrona.collections.LongArrayList;

/**
 * The heap as a shard's writer sees it: the words of the commit being built, over those of commits that still wait for
 * the log, over the medium.
 */
final class Overlay {
    private final Medium medium;
    private final List<WordMap> waiting = new ArrayList<>();
    private final LongArrayList tickets = new LongArrayList();
    private WordMap building = new WordMap();

    Overlay(Medium medium) {
        this.medium = medium;
    }

    long get(long address) {
        long value = building.get(address);
        for (int i = waiting.size() - 1; value == WordMap.ABSENT && i >= 0; i--) {
            value = waiting.get(i).get(address);
        }
        return value == WordMap.ABSENT ? Word.load(medium, address) : value;
    }

    void put(long address, long value) {
        building.put(address, value);
    }

    WordMap building() {
        return building;
    }

    /** Keeps the words of the commit just built in view until its ticket is applied. */
    void keepUntil(long ticket) {
        waiting.add(building);
        tickets.addLong(ticket);
        building = new WordMap();
    }

    /** Must precede the reuse of any block that these commits freed, or their words would show through the new one. */
    void forgetUpTo(long appliedTicket) {
        while (!waiting.isEmpty() && tickets.getLong(0) <= appliedTicket) {
            waiting.remove(0);
            tickets.removeAt(0);
        }
    }
}
