package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.HeapLostException;
import io.cassandrapmem.art.HeapRefusedException;
import io.cassandrapmem.art.medium.Medium;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import javax.annotation.concurrent.GuardedBy;

/**
 * Checks that a medium's segments are the heap that the {@link Witness} records, and keeps the witness up to date.
 * Every segment stores the heap's id and a <b>trust counter</b>. The counter advances in the segments first and in the
 * witness last. So each segment in use is at the witness's count or one ahead, and any other count reveals a stale
 * copy.
 *
 * <p>A failed write of the witness may or may not have taken effect. So the segments advance only from a count that
 * this object has itself written to the witness successfully.
 *
 * <p>Thread-safe: this object's monitor guards the mutable state. Once the heap is open, callers also hold the monitor
 * of {@link Space}, which keeps an advance from overlapping the formatting of a segment.
 */
final class IdentityCheck {
    private static final String REMEDY =
            " Put the right heap there, or start empty and refill from replicas (`pmemtool reset`).";

    private final Medium medium;
    private final Witness witness;
    private final long heapId;
    private final LastFailure lastWitnessFailure;
    /** After {@link #resume}, no segment is behind this count. The witness is at this count or one behind. */
    @GuardedBy("this")
    private long counter;

    /** True if this object has written the current {@link #counter} to the witness successfully. */
    @GuardedBy("this")
    private boolean witnessHasCounter;

    private IdentityCheck(Medium medium, Witness witness, long heapId, long counter) {
        this.medium = medium;
        this.witness = witness;
        this.heapId = heapId;
        this.counter = counter;
        this.lastWitnessFailure = new LastFailure("write " + witness.location());
    }

    /**
     * Returns the check for a heap that is about to be created on a medium without segments.
     *
     * @throws HeapException if the witness records a heap, which means that the heap is missing rather than new
     */
    static IdentityCheck forNewHeap(Medium medium, Witness witness, long heapId) {
        if (witness.read().isPresent()) {
            throw new HeapLostException(
                    "The heap in " + medium.location() + " is missing: there is no " + medium.placeOf(0) + ", but "
                            + witness.location() + " records one. Is its file system mounted?" + REMEDY);
        }
        return new IdentityCheck(medium, witness, heapId, 0);
    }

    /**
     * Returns the check for an existing heap. Writes nothing.
     *
     * @throws HeapException if a segment is missing, misnamed, stale or from another heap, or if the witness is stale
     */
    static IdentityCheck verify(Medium medium, Witness witness) {
        for (int extent : medium.firstExtents()) {
            requireCorrectPosition(medium, extent);
        }
        long heapId = CheckedWord.load(medium, Layout.SEGMENT_HEAP_ID);
        long firstSegmentCount = CheckedWord.load(medium, Layout.SEGMENT_COUNTER);
        // Without a witness, the segments are compared with the first segment. That segment advances first, so no other
        // segment is ahead of it.
        boolean noWitness = Witness.NONE.equals(witness);
        Optional<Witness.Testimony> testimony = witness.read();
        long expected = noWitness
                ? Math.max(0, firstSegmentCount - 1)
                : testimony.map(seen -> seen.counter).orElse(0L);
        if (!noWitness && testimony.map(seen -> seen.heapId != heapId).orElse(firstSegmentCount != 0)) {
            throw new HeapRefusedException(
                    place(medium, 0) + " belongs to another node: " + witness.location()
                            + (testimony.isPresent() ? " records a different heap." : " records no heap.") + REMEDY,
                    heapId);
        }

        long extentsInUse = CheckedWord.load(medium, Layout.EXTENTS);
        for (int extent : medium.firstExtents()) {
            long start = Layout.extent(extent);
            if (CheckedWord.load(medium, start + Layout.SEGMENT_HEAP_ID) != heapId) {
                throw new HeapException(
                        place(medium, extent) + " and " + place(medium, 0) + " belong to different heaps." + REMEDY);
            }
            long count = CheckedWord.load(medium, start + Layout.SEGMENT_COUNTER);
            // A growth that failed can leave an empty segment behind, whose count has not advanced since.
            boolean neverUsed = extent > 0 && extent >= extentsInUse;
            if ((count < expected && !neverUsed) || count > expected + 1) {
                throw new HeapException(place(medium, extent) + " is at count " + count + " but "
                        + (noWitness ? place(medium, 0) : witness.location())
                        + " is at " + (noWitness ? firstSegmentCount : expected) + ", so the "
                        + (count < expected ? "segment" : "latter")
                        + " is a stale copy, and could bring deleted rows back." + REMEDY);
            }
        }
        if (medium.extents() < extentsInUse) {
            throw new HeapDamagedException(medium.placeOf(Layout.extent(medium.extents())), "the file is missing");
        }
        return new IdentityCheck(medium, witness, heapId, expected);
    }

    /**
     * As {@link #verify}, for reading a heap that may be damaged, and without a witness. Damage is only reported to
     * {@code findings}. Segments from different heaps or different times are still refused.
     */
    static IdentityCheck inspect(Medium medium, Consumer<HeapException> findings) {
        try {
            return verify(medium, Witness.NONE);
        } catch (HeapDamagedException e) {
            requireSegmentsAgree(medium, Layout.SEGMENT_HEAP_ID, 0, " belong to different heaps.");
            requireSegmentsAgree(
                    medium,
                    Layout.SEGMENT_COUNTER,
                    1,
                    " are from different times, so one is a stale copy, and could bring deleted rows back.");
            findings.accept(e);
            return forNewHeap(medium, Witness.NONE, 0);
        }
    }

    /**
     * Throws if the word at this offset differs by more than {@code tolerance} between any two segments. Segments in
     * which the word is damaged are ignored.
     */
    private static void requireSegmentsAgree(Medium medium, int offset, long tolerance, String finding) {
        NavigableMap<Long, Integer> extents = new TreeMap<>();
        for (int extent : medium.firstExtents()) {
            CheckedWord.tryLoad(medium, Layout.extent(extent) + offset)
                    .ifPresent(value -> extents.putIfAbsent(value, extent));
        }
        if (!extents.isEmpty() && extents.lastKey() - extents.firstKey() > tolerance) {
            throw new HeapException(place(medium, extents.firstEntry().getValue()) + " and "
                    + place(medium, extents.lastEntry().getValue()) + finding + " Move the wrong one away.");
        }
    }

    /** Returns the number of the first extent that the medium's first segment has recorded for itself. */
    static int claimedFirstExtent(Medium medium) {
        long word = CheckedWord.loadUnchecked(medium, Layout.SEGMENT_FIRST_EXTENT);
        long claimed = CheckedWord.uncheckedValue(word);
        if (word != CheckedWord.seal(Layout.extent((int) claimed) + Layout.SEGMENT_FIRST_EXTENT, claimed)) {
            throw new HeapDamagedException(medium.placeOf(Layout.SEGMENT_FIRST_EXTENT), "a word fails its check bits");
        }
        return (int) claimed;
    }

    /**
     * Throws unless a segment lies at the extent number that it has recorded. This check must precede all others: check
     * bits depend on the address, so every word of a misplaced segment would be reported as damaged.
     */
    private static void requireCorrectPosition(Medium medium, int extent) {
        long address = Layout.extent(extent) + Layout.SEGMENT_FIRST_EXTENT;
        long word = CheckedWord.loadUnchecked(medium, address);
        long claimed = CheckedWord.uncheckedValue(word);
        if (claimed != extent
                && word == CheckedWord.seal(Layout.extent((int) claimed) + Layout.SEGMENT_FIRST_EXTENT, claimed)) {
            throw new HeapException(place(medium, extent)
                    + " is another segment under the wrong name. Give the files their own names back.");
        }
        if (CheckedWord.load(medium, address) != extent) {
            throw new HeapDamagedException(medium.placeOf(address), "a segment claims to begin at extent " + claimed);
        }
    }

    /**
     * Prepares a verified heap for writing, by raising the counter of each segment that was never used to the current
     * count.
     *
     * <p>Without a witness, nothing shows whether the last advance became durable in every segment, and a further
     * advance could leave two segments two counts apart. So in that case the last advance is repeated.
     */
    synchronized void resume() {
        for (int extent : medium.firstExtents()) {
            long address = Layout.extent(extent) + Layout.SEGMENT_COUNTER;
            if (CheckedWord.load(medium, address) < counter) {
                CheckedWord.persist(medium, address, counter);
            }
        }
        if (Witness.NONE.equals(witness)) {
            advance();
        }
    }

    /**
     * Stores the heap's id, the first extent's number and the counter in a segment being formatted. The caller flushes.
     */
    synchronized void writeSegmentIdentity(int firstExtent) {
        long start = Layout.extent(firstExtent);
        CheckedWord.store(medium, start + Layout.SEGMENT_HEAP_ID, heapId);
        CheckedWord.store(medium, start + Layout.SEGMENT_FIRST_EXTENT, firstExtent);
        CheckedWord.store(medium, start + Layout.SEGMENT_COUNTER, counter);
    }

    /**
     * Advances the trust counter, which makes every earlier copy of a segment stale, unless the witness cannot be
     * written. The caller must ensure that no segment is being formatted.
     *
     * @return why the witness could not be written, or empty if it was written
     * @throws HeapException if a segment could not be written, or if the heap is new and its witness could not be
     *     written
     */
    synchronized Optional<String> advance() {
        if (witnessHasCounter || writeWitness()) {
            for (int extent : medium.firstExtents()) {
                CheckedWord.persist(medium, Layout.extent(extent) + Layout.SEGMENT_COUNTER, counter + 1);
            }
            counter++;
            writeWitness();
        } else if (counter == 0) {
            // A heap at count 0 opens without a witness record. So any node would accept this heap, and no node would
            // notice if it went missing. It must not store data until the witness is written.
            throw new HeapException(witnessFailure().orElseThrow());
        }
        return witnessFailure();
    }

    Optional<String> witnessFailure() {
        return lastWitnessFailure.failure();
    }

    /** Writes the current count to the witness. Returns false, and records the failure, if the write throws. */
    @GuardedBy("this")
    private boolean writeWitness() {
        try {
            witness.write(new Witness.Testimony(heapId, counter));
            witnessHasCounter = true;
            lastWitnessFailure.succeeded();
        } catch (RuntimeException | Error e) {
            witnessHasCounter = false;
            lastWitnessFailure.failed(e);
        }
        return witnessHasCounter;
    }

    private static String place(Medium medium, int extent) {
        return medium.placeOf(Layout.extent(extent)).replaceFirst(" at offset \\d+$", "");
    }
}
