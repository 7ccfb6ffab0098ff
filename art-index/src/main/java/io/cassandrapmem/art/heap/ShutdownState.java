package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapRefusedException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import java.util.stream.Stream;

/**
 * The state in which a heap was last left. It tells recovery which journals to replay, and whether a reboot may have
 * lost part of the heap.
 */
enum ShutdownState {
    /** Closed cleanly: every commit is durable in place, and nothing needs replay. */
    CLOSED(0),
    /** Open, with its commits in the rings. */
    RINGS(1),
    /** Open, with its commits in the log. */
    LOG(2),
    /** Open with process durability: the commits are in the rings, but nothing is certain to survive a reboot. */
    VOLATILE(3);

    private final int code;

    ShutdownState(int code) {
        this.code = code;
    }

    static ShutdownState whileOpen(Medium medium, Durability durability) {
        if (medium.kind() == MediumKind.DAX) {
            return RINGS;
        }
        if (durability == Durability.PROCESS) {
            return VOLATILE;
        }
        if (medium.kind() == MediumKind.FILE) {
            return LOG;
        }
        throw new HeapRefusedException(
                medium.location() + " lies in volatile memory, such as tmpfs, which cannot give `durability: power`."
                        + " Set `durability: process` to accept that a reboot loses the heap, or put it on a disk or on persistent memory.");
    }

    static ShutdownState load(Medium medium) {
        long stored = CheckedWord.load(medium, Layout.STATE);
        return Stream.of(values())
                .filter(state -> state.code == stored)
                .findAny()
                .orElseThrow(
                        () -> new HeapDamagedException(medium.placeOf(Layout.STATE), "the heap's state is " + stored));
    }

    void persist(Medium medium) {
        CheckedWord.persist(medium, Layout.STATE, code);
    }
}
