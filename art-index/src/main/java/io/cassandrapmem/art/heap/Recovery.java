package io.cassandrapmem.art.heap;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;

/**
 * Brings a heap from however it was left to a state with nothing to replay. It reads the superblock and the journals'
 * tails, never the data, and may itself be cut off at any point.
 */
final class Recovery {
    private final Medium medium;
    private final ShutdownState left;
    private final List<JournalArea> circles = new ArrayList<>();

    Recovery(Medium medium) {
        this.medium = medium;
        this.left = ShutdownState.load(medium);
        if (left == ShutdownState.LOG) {
            circles.add(JournalArea.log(medium, CheckedWord.load(medium, Layout.LOG_BYTES)));
        } else if (left != ShutdownState.CLOSED) {
            for (int shard = 0; shard < CheckedWord.load(medium, Layout.SHARDS); shard++) {
                circles.add(JournalArea.ring(medium, shard));
            }
        }
    }

    /** Refuses a heap that may have lost any of its pages. */
    void requireSameBoot(String bootId) {
        if (left == ShutdownState.VOLATILE && CheckedWord.load(medium, Layout.BOOT) != bootHash(bootId)) {
            throw new HeapException(
                    "The heap in " + medium.location()
                            + " was open under `durability: process` when the machine went down, so any"
                            + " part of it may be missing. `pmemtool export` saves what is readable; then start empty and refill from replicas (`pmemtool reset`).");
        }
    }

    void requireLog() {
        if (left == ShutdownState.LOG && medium.log().sizeBytes() != CheckedWord.load(medium, Layout.LOG_BYTES)) {
            throw new HeapDamagedException(
                    medium.log().location(), "the log is missing or cut short, and holds the newest commits");
        }
    }

    /**
     * Replays what can be replayed, in a heap that is only to be read.
     *
     * @return whether its words are now those of the last acknowledged commits, as far as they can be read
     */
    static boolean inspect(Medium medium, String bootId, Consumer<HeapException> findings) {
        Recovery recovery;
        try {
            recovery = new Recovery(medium);
            CheckedWord.load(medium, Layout.NONCE);
            CheckedWord.load(medium, Layout.BOOT);
            // The heap would fall back on its copy in silence.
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

    /** Replays the journals, reporting each that is damaged. Returns where they end. */
    long[] replay(Consumer<HeapException> onDamage) {
        long nonce = CheckedWord.load(medium, Layout.NONCE);
        long[] ends = new long[circles.size()];
        for (int i = 0; i < ends.length; i++) {

            try {
                requireLog();
                ends[i] = circles.get(i).replay(nonce);
            } catch (HeapDamagedException e) {
                onDamage.accept(e);
            }
        }
        return ends;
    }

    /** Replays, and then readies the heap to be written in another state. */
    void recover(ShutdownState next, long nonce, long logBytes, String bootId) {
        long[] ends = replay(damage -> {
            throw damage;
        });
        // Between two volatile opens the page cache is all there is, and syncing it would cost as much as a reload.
        boolean durable = left != ShutdownState.VOLATILE || next != ShutdownState.VOLATILE;
        if (durable) {
            // Also when there was nothing to replay: the files may be a copy that has not reached the disk yet.

            medium.sync();
        }
        for (int i = 0; i < ends.length; i++) {
            circles.get(i).moveFloor(ends[i]);
        }
        if (durable) {
            medium.sync(Layout.SHARDS, Layout.SUPERBLOCK_BYTES);
            ShutdownState.CLOSED.persist(medium);
        }
        // Nothing is above any floor now, so the journals may change.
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
