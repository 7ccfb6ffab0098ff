package io.cassandrapmem.art.heap;

import java.util.Optional;

/**
 * A record kept apart from the heap, with whatever else depends on its content, of which heap it is and how far it has
 * come. It is what tells a missing heap from a new one, and an old copy from the original.
 */
public interface Witness {
    /** Vouches for any heap. */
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

    /** Empty if no heap has been seen. */
    Optional<Testimony> read();

    /** Atomic, and durable on return. If it throws, either testimony may be there, and the heap tries again later. */
    void write(Testimony testimony);

    String location();

    /** A heap's identity and its counter. */
    final class Testimony {
        public final long heapId;
        public final long counter;

        public Testimony(long heapId, long counter) {
            this.heapId = heapId;
            this.counter = counter;
        }
    }
}
