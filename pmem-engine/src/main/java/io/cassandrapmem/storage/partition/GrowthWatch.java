package io.cassandrapmem.storage.partition;

import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;

/**
 * Remembers the largest of the partitions that writes have changed, so that a check of large partitions costs in
 * proportion to the writes and not to the table. The watch is off until {@link #watchFrom} is called.
 *
 * <p>Thread-safe. A write that races with {@link #take} may be missed, until the partition is written again.
 */
public final class GrowthWatch {
    private static final int MOST_PARTITIONS = 2048;

    private final Map<ByteBuffer, Long> sizes = new ConcurrentHashMap<>();
    private volatile LongSupplier leastBytes = () -> Long.MAX_VALUE;
    /** The size of the largest partition that has been forgotten for lack of room, or 0. */
    private volatile long forgottenBytes;

    /** Ignores the partitions below a raw size, which each commit asks the supplier for. */
    public void watchFrom(LongSupplier bytes) {
        leastBytes = bytes;
    }

    void written(byte[] key, long rawBytes) {
        if (rawBytes >= leastBytes.getAsLong() && rawBytes > forgottenBytes) {
            sizes.put(ByteBuffer.wrap(key), rawBytes);
            if (sizes.size() > MOST_PARTITIONS) {
                forgetTheSmallerHalf();
            }
        }
    }

    private synchronized void forgetTheSmallerHalf() {
        largestFirst().stream().skip(MOST_PARTITIONS / 2).forEach(smaller -> {
            sizes.remove(smaller.getKey());
            forgottenBytes = Math.max(forgottenBytes, smaller.getValue());
        });
    }

    /** Returns the keys of the remembered partitions, largest first, and forgets them. */
    public synchronized List<byte[]> take() {
        List<Map.Entry<ByteBuffer, Long>> taken = largestFirst();
        taken.forEach(partition -> sizes.remove(partition.getKey()));
        forgottenBytes = 0;
        return taken.stream().map(partition -> partition.getKey().array()).collect(Collectors.toList());
    }

    private List<Map.Entry<ByteBuffer, Long>> largestFirst() {
        return sizes.entrySet().stream()
                .sorted(Map.Entry.comparingByValue(Comparator.reverseOrder()))
                .collect(Collectors.toList());
    }
}
