package io.cassandrapmem.art.heap;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.medium.Medium;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * Decides whether these segments are the heap that its witness knows. Every segment carries the heap's id and a counter,
 * which advances in the segments first and in the witness last. So a segment is at the witness's count, or one ahead.
 *
 * <p>A failed write of the witness may or may not have taken effect. The segments therefore advance only from a count that
 * this object has itself written to the witness.
 */
final class IdentityCheck {
    private static final String WAY_BACK =
            " Put the right heap there, or start empty and refill from replicas (`pmemtool reset`).";

    private final Medium medium;
    private final Witness witness;
    private final long heapId;
    private final LastFailure setback;
    /** No segment is behind this count, and the witness is at it or one behind. Guarded by this object's monitor. */
    private long counter;

    private boolean witnessHasCounter;

    private IdentityCheck(Medium medium, Witness witness, long heapId, long counter) {
        this.medium = medium;
        this.witness = witness;
        this.heapId = heapId;
        this.counter = counter;
        this.setback = new LastFailure("write " + witness.location());
    }

    /** For a medium without segments, which is a new heap only if the witness has seen none. */
    static IdentityCheck found(Medium medium, Witness witness, long heapId) {
        if (witness.read().isPresent()) {
            throw new HeapException("The heap in " + medium.location() + " is missing: there is no " + medium.placeOf(0)
                    + ", but " + witness.location() + " records one. Is its file system mounted?" + WAY_BACK);
        }
        return new IdentityCheck(medium, witness, heapId, 0);
    }

    static IdentityCheck verify(Medium medium, Witness witness) {
        for (int extent : medium.firstExtents()) {
            requireOwnPlace(medium, extent);
        }
        long heapId = CheckedWord.load(medium, Layout.SEGMENT_HEAP_ID);
        long first = CheckedWord.load(medium, Layout.SEGMENT_COUNTER);
        // Without a witness the segments vouch for each other. The first advances first, so none is ahead of it.
        boolean alone = Witness.NONE.equals(witness);
        Optional<Witness.Testimony> testimony = witness.read();
        long expected = alone
                ? Math.max(0, first - 1)
                : testimony.map(seen -> seen.counter).orElse(0L);
        if (!alone && testimony.map(seen -> seen.heapId != heapId).orElse(first != 0)) {
            throw new HeapException(place(medium, 0) + " belongs to another node: " + witness.location()
                    + (testimony.isPresent() ? " records a different heap." : " records no heap.") + WAY_BACK);
        }

        long extentsInUse = CheckedWord.load(medium, Layout.EXTENTS);
        for (int extent : medium.firstExtents()) {
            long start = Layout.extent(extent);
            if (CheckedWord.load(medium, start + Layout.SEGMENT_HEAP_ID) != heapId) {
                throw new HeapException(
                        place(medium, extent) + " and " + place(medium, 0) + " belong to different heaps." + WAY_BACK);
            }
            long count = CheckedWord.load(medium, start + Layout.SEGMENT_COUNTER);
            // A growth that failed can leave an empty segment behind, whose count has not advanced since.
            boolean neverUsed = extent > 0 && extent >= extentsInUse;
            if ((count < expected && !neverUsed) || count > expected + 1) {
                throw new HeapException(place(medium, extent) + " is at count " + count + " but "
                        + (alone ? place(medium, 0) : witness.location())
                        + " is at " + (alone ? first : expected) + ", so the "
                        + (count < expected ? "segment" : "latter")
                        + " is a stale copy, and could bring deleted rows back." + WAY_BACK);
            }
        }
        if (medium.extents() < extentsInUse) {
            throw new HeapDamagedException(medium.placeOf(Layout.extent(medium.extents())), "the file is missing");
        }
        return new IdentityCheck(medium, witness, heapId, expected);
    }

    /** For reading what is left of a heap: damage is only a finding, but segments that do not belong together are refused. */
    static IdentityCheck inspect(Medium medium, Consumer<HeapException> findings) {
        try {
            return verify(medium, Witness.NONE);
        } catch (HeapDamagedException e) {
            requireAlike(medium, Layout.SEGMENT_HEAP_ID, 0, " belong to different heaps.");
            requireAlike(
                    medium,
                    Layout.SEGMENT_COUNTER,
                    1,
                    " are from different times, so one is a stale copy, and could bring deleted rows back.");
            findings.accept(e);
            return found(medium, Witness.NONE, 0);
        }
    }

    /** Compares a word of the head of each segment in which it can be read. */
    private static void requireAlike(Medium medium, int offset, long tolerance, String finding) {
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

    /** Where the segment that a medium begins with says it belongs. */
    static int claimedFirstExtent(Medium medium) {
        long word = CheckedWord.loadUnchecked(medium, Layout.SEGMENT_FIRST_EXTENT);
        long claimed = CheckedWord.uncheckedValue(word);
        if (word != CheckedWord.seal(Layout.extent((int) claimed) + Layout.SEGMENT_FIRST_EXTENT, claimed)) {
            throw new HeapDamagedException(medium.placeOf(Layout.SEGMENT_FIRST_EXTENT), "a word fails its check bits");
        }
        return (int) claimed;
    }

    /** Comes first, because every word of a misplaced segment fails its check bits and would be called damage. */
    private static void requireOwnPlace(Medium medium, int extent) {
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
     * Brings segments that were never used up to the count. Without a witness nothing says whether the last advance reached
     * the medium, and a second one on top of it could leave segments two apart. So it is made again.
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

    /** Marks a segment that is being formatted as this heap's. */
    synchronized void brand(int firstExtent) {
        long start = Layout.extent(firstExtent);
        CheckedWord.store(medium, start + Layout.SEGMENT_HEAP_ID, heapId);
        CheckedWord.store(medium, start + Layout.SEGMENT_FIRST_EXTENT, firstExtent);
        CheckedWord.store(medium, start + Layout.SEGMENT_COUNTER, counter);
    }

    /**
     * Makes every earlier copy of a segment stale, unless the witness cannot be written. No segment may be in the making.
     *
     * @return why the witness could not be written
     * @throws HeapException if a segment could not be written, or the witness of a new heap
     */
    synchronized Optional<String> advance() {
        if (witnessHasCounter || writeWitness()) {
            for (int extent : medium.firstExtents()) {
                CheckedWord.persist(medium, Layout.extent(extent) + Layout.SEGMENT_COUNTER, counter + 1);
            }
            counter++;
            writeWitness();
        } else if (counter == 0) {
            // Any node accepts a heap at count zero, and none would miss it. So it must take no rows.
            throw new HeapException(witnessFailure().orElseThrow());
        }
        return witnessFailure();
    }

    Optional<String> witnessFailure() {
        return setback.failure();
    }

    private boolean writeWitness() {
        try {
            witness.write(new Witness.Testimony(heapId, counter));
            witnessHasCounter = true;
            setback.succeeded();
        } catch (RuntimeException | Error e) {
            witnessHasCounter = false;
            setback.failed(e);
        }
        return witnessHasCounter;
    }

    private static String place(Medium medium, int extent) {
        return medium.placeOf(Layout.extent(extent)).replaceFirst(" at offset \\d+$", "");
    }
}
