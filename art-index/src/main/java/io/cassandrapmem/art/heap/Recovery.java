package io.cassandrapmem.art.heap;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapLostException;
import io.cassandrapmem.art.medium.Medium;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;

/**
 * Brings a heap from the state in which it was last left to a state with nothing to replay. Recovery reads the
 * superblock and the journal records from each floor on, and never the data. A crash at any point of a recovery is
 * safe: the next recovery starts again.
 *
 * <p>Used only by the thread that opens or inspects the heap, before any other thread can reach it.
 */
final class Recovery {
    private final Medium medium;
    private final ShutdownState lastState;
    /** The journals that need replay: the log, every shard's ring, or none if the heap was closed cleanly. */
    private final List<JournalArea> journalAreas = new ArrayList<>();

    Recovery(Medium medium) {
        this.medium = medium;
        this.lastState = ShutdownState.load(medium);
        if (lastState == ShutdownState.LOG) {
            journalAreas.add(JournalArea.log(medium, CheckedWord.load(medium, Layout.LOG_BYTES)));
        } else if (lastState != ShutdownState.CLOSED) {
            for (int shard = 0; shard < CheckedWord.load(medium, Layout.SHARDS); shard++) {
                journalAreas.add(JournalArea.ring(medium, shard));
            }
        }
    }

    /** Throws if the heap was open with process durability when the machine went down, so that any page may be lost. */
    void requireSameBoot(String bootId) {
        if (lastState == ShutdownState.VOLATILE && CheckedWord.load(medium, Layout.BOOT) != bootHash(bootId)) {
            throw new HeapLostException(
                    "The heap in " + medium.location()
                            + " was open under `durability: process` when the machine went down, so any"
                            + " part of it may be missing. `pmemtool export` saves what is readable; then start empty and refill from replicas (`pmemtool reset`).");
        }
    }

    void requireLog() {
        if (lastState == ShutdownState.LOG && medium.log().sizeBytes() != CheckedWord.load(medium, Layout.LOG_BYTES)) {
            throw new HeapDamagedException(
                    medium.log().location(), "the log is missing or cut short, and holds the newest commits");
        }
    }

    /**
     * Replays as much as possible in a heap that is opened read-only, and reports problems instead of throwing.
     *
     * @return true if every readable word now has the value that the acknowledged commits gave it
     */
    static boolean inspect(Medium medium, String bootId, Consumer<HeapException> findings) {
        Recovery recovery;
        try {
            recovery = new Recovery(medium);
            CheckedWord.load(medium, Layout.NONCE);
            CheckedWord.load(medium, Layout.BOOT);
            // Load the shard count here so that damage to it is reported. Heap would silently use the copy in the
            // segments.
            CheckedWord.load(medium, Layout.SHARDS);
        } catch (HeapDamagedException e) {
            findings.accept(e);
            return SuperblockCopy.needsNoReplay(medium, bootHash(bootId));
        }
        List<HeapException> failures = new ArrayList<>();
        try {
            recovery.requireSameBoot(bootId);
        } catch (HeapException e) {
            failures.add(e);
        }
        recovery.replay(failures::add);
        failures.forEach(findings);
        return failures.isEmpty();
    }

    /**
     * Replays the journals, and reports each damaged journal. Returns each journal's end position, or 0 if it is
     * damaged.
     */
    long[] replay(Consumer<HeapException> onDamage) {
        long nonce = CheckedWord.load(medium, Layout.NONCE);
        long[] ends = new long[journalAreas.size()];
        for (int i = 0; i < ends.length; i++) {
            try {
                requireLog();
                ends[i] = journalAreas.get(i).replay(nonce);
            } catch (HeapDamagedException e) {
                onDamage.accept(e);
            }
        }
        return ends;
    }

    /** Replays the journals, and then prepares the heap to be written in the state {@code next}. */
    void recover(ShutdownState next, long nonce, long logBytes, String bootId) {
        long[] ends = replay(damage -> {
            throw damage;
        });
        // If both the last open and this one use process durability, the heap only has to be in the page cache. Syncing
        // it would cost as much as reloading it.
        boolean durable = lastState != ShutdownState.VOLATILE || next != ShutdownState.VOLATILE;
        if (durable) {
            // Sync even if there was nothing to replay: the files may be a copy that has not reached the disk yet.
            medium.sync();
        }
        for (int i = 0; i < ends.length; i++) {
            journalAreas.get(i).moveFloor(ends[i]);
        }
        if (durable) {
            medium.sync(Layout.SHARDS, Layout.SUPERBLOCK_BYTES);
            ShutdownState.CLOSED.persist(medium);
        }
        // No journal has a record left to replay now, so the log's size, the nonce and the kind of journal may change.
        medium.log().resize(logBytes);
        CheckedWord.persist(medium, Layout.LOG_BYTES, logBytes);
        CheckedWord.persist(medium, Layout.NONCE, nonce);
        CheckedWord.persist(medium, Layout.BOOT, bootHash(bootId));
        next.persist(medium);
    }

    private static long bootHash(String bootId) {
        return UUID.nameUUIDFromBytes(bootId.getBytes(UTF_8)).getLeastSignificantBits() & Commit.MAX_WORD;
    }
}
