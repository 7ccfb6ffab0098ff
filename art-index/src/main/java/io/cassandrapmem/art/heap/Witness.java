package io.cassandrapmem.art.heap;

import java.util.Optional;

/**
 * A record of a heap's id and trust counter. It is stored outside the heap, together with the other data that depends
 * on the heap's content. The record lets {@link Heap#open} tell a missing heap from a new heap, and a stale copy from
 * the current heap. A heap never calls {@link #write} from two threads at once.
 */
public interface Witness {
    /** Records nothing, and accepts any heap. */
    Witness NONE = new Witness() {
        @Override
        public Optional<Testimony> read() {
            return Optional.empty();
        }

        @Override
        public void write(Testimony testimony) {
            // Nothing depends on this heap.
        }

        @Override
        public String location() {
            return "nowhere";
        }
    };

    /** Returns the recorded id and counter, or empty if no heap has been recorded. */
    Optional<Testimony> read();

    /**
     * Replaces the record atomically. The new record must be durable on return. If this method throws, either the old
     * or the new record may be stored, and the heap tries again later.
     */
    void write(Testimony testimony);

    String location();

    /** The content of the record: a heap's id and its trust counter. */
    final class Testimony {
        public final long heapId;
        public final long counter;

        public Testimony(long heapId, long counter) {
            this.heapId = heapId;
            this.counter = counter;
        }
    }
}
