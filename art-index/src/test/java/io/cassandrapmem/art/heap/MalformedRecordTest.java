package io.cassandrapmem.art.heap;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.medium.Medium;
import io.cassandrapmem.art.medium.MediumKind;
import io.cassandrapmem.art.sim.Mutant;
import io.cassandrapmem.art.sim.SimulatedMedium;
import io.cassandrapmem.art.sim.Soak;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Random;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;

/**
 * Given malformed bytes, the record decoder returns either no record or a record whose replay stays inside the heap.
 */
class MalformedRecordTest {
    /**
     * With a stamp of 0, a record's checksum is a plain CRC, which the test can recompute after changing the record.
     */
    private static final long STAMP = 0;

    private static final int CAPACITY_BYTES = 1024;

    private final Random random = new Random(1);
    private final SimulatedMedium medium = new SimulatedMedium(MediumKind.MEMORY);

    MalformedRecordTest() {
        medium.grow(Medium.EXTENT_BYTES, () -> {});
    }

    @Test
    void aChangedRecordIsNoRecord() {
        for (int left = Soak.count(20_000, 2_000_000); left > 0; left--) {
            byte[] valid = anyRecord();
            byte[] changed = Arrays.copyOf(Mutant.of(valid, random), valid.length);

            assertThat(read(changed) != null).isEqualTo(Arrays.equals(changed, valid));
        }
    }

    @Test
    void aChangedRecordWithAForgedChecksumIsRefusedOrReplayedWithinBounds() {
        int[] outcomes = new int[3];
        for (int left = Soak.count(20_000, 2_000_000); left > 0; left--) {
            RedoRecord record = read(forged(Mutant.of(anyRecord(), random)));
            try {
                if (record != null) {
                    record.replay(medium);
                }
                outcomes[record == null ? 0 : 1]++;
            } catch (HeapDamagedException e) {
                outcomes[2]++;
            }
        }
        assertThat(outcomes).as("refused, replayed, out of bounds").doesNotContain(0);
    }

    private byte[] anyRecord() {
        WordMap words = anyAddresses();
        RedoRecord record =
                switch (random.nextInt(3)) {
                    case 0 -> RedoRecord.of(words);
                    case 1 -> RedoRecord.of(words, anyAddresses(), medium);
                    default -> RedoRecord.pointingTo(words);
                };
        record.stamp(STAMP);
        return record.array();
    }

    private WordMap anyAddresses() {
        WordMap map = new WordMap();
        for (int left = 1 + random.nextInt(3); left > 0; left--) {
            map.put(Layout.page(4) + random.nextInt(1000) * 16L, 1 + random.nextInt(40));
        }
        return map;
    }

    private static byte[] forged(byte[] bytes) {
        ByteBuffer record =
                ByteBuffer.wrap(Arrays.copyOf(bytes, CAPACITY_BYTES)).order(ByteOrder.LITTLE_ENDIAN);
        CRC32C crc = new CRC32C();
        crc.update(record.array(), 12, Math.min(Math.max(record.getInt(12), 12), CAPACITY_BYTES) - 12);
        return record.putLong(0, STAMP).putInt(8, (int) crc.getValue()).array();
    }

    private static RedoRecord read(byte[] bytes) {
        byte[] journalArea = Arrays.copyOf(bytes, CAPACITY_BYTES);
        return RedoRecord.read(
                (offset, into, intoOffset, length) ->
                        System.arraycopy(journalArea, (int) offset, into, intoOffset, length),
                STAMP,
                CAPACITY_BYTES);
    }
}
