package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import io.cassandrapmem.art.tree.Entry;
import io.cassandrapmem.storage.format.Compressor;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import io.cassandrapmem.storage.format.RowFormat;
import org.apache.cassandra.db.DeletionTime;

/**
 * The start of a partition's entry value. In a packed partition, the {@link PackedContent} follows the header. In a
 * wide partition, the value is only the header, and the entry has the subtrees of a {@link WideContent}.
 *
 * <pre>
 * flags
 * the partition-level deletion, if there is one
 * for each lane of the purge queue that lists the partition: the second of the listing
 * the repair round of the last unrepaired write, omitted if it is RepairRounds.FIRST_ROUND
 * the bytes that compression and runs save, if any
 * if wide: an upper bound of the timestamps in the subtrees
 * if packed and compressed: the dictionary. The content is then a frame.
 * </pre>
 *
 * <p>Not thread-safe: each read or edit decodes its own instance.
 */
final class PartitionHeader {
    private static final int WIDE = 0x01;
    private static final int DELETED = 0x02;
    private static final int EXPIRY_LISTED = 0x04;
    private static final int TOMBSTONE_LISTED = 0x08;
    private static final int HAS_ROUND = 0x10;
    private static final int FILLING = 0x20;
    private static final int HAS_SAVINGS = 0x40;
    private static final int ALL_FLAGS = 0x7F;

    boolean wide;

    /** Whether this entry of a hot copy may lack some of the partition's data. See {@link HotEdit}. */
    boolean filling;

    DeletionTime deletion = DeletionTime.LIVE;
    long expirySecond = TimeBounds.NEVER;
    long tombstoneSecond = TimeBounds.NEVER;
    long round = RepairRounds.REPAIRED;
    long maxTimestamp = Long.MIN_VALUE;

    /** By how much the partition would grow if its rows were stored one by one, and uncompressed. */
    long savedBytes;

    /** The dictionary of a packed partition, which is compressed exactly if it saves any bytes. */
    int dictionaryId = Compressor.PLAIN;

    static PartitionHeader read(Input in) {
        int flags = in.readByte();
        if ((flags & ~ALL_FLAGS) != 0) {
            throw new FormatException("A partition has the unknown flags " + flags + ".");
        }
        PartitionHeader header = new PartitionHeader();
        header.wide = (flags & WIDE) != 0;
        header.filling = (flags & FILLING) != 0;
        if ((flags & DELETED) != 0) {
            header.deletion = in.readDeletionTime();
        }
        if ((flags & EXPIRY_LISTED) != 0) {
            header.expirySecond = readSecond(in);
        }
        if ((flags & TOMBSTONE_LISTED) != 0) {
            header.tombstoneSecond = readSecond(in);
        }
        header.round = (flags & HAS_ROUND) != 0 ? in.readUnsignedVInt() : RepairRounds.FIRST_ROUND;
        if ((flags & HAS_SAVINGS) != 0) {
            header.savedBytes = in.readUnsignedVInt();
            if (header.savedBytes < 1 || header.savedBytes > Commit.MAX_WORD) {
                throw new FormatException("A partition claims to save " + header.savedBytes + " bytes.");
            }
        }
        if (header.wide) {
            header.maxTimestamp = in.readLong();
        } else if (header.savedBytes > 0) {
            header.dictionaryId = Compressor.readId(in);
        }
        return header;
    }

    /** Works even if the entry's value was not loaded. */
    static boolean isFilling(Entry entry) {
        return (startOf(entry).readByte() & FILLING) != 0;
    }

    private static long readSecond(Input in) {
        long second = in.readUnsignedVInt();
        if (second < 0 || second >= TimeBounds.NEVER) {
            throw new FormatException("A partition is listed for purging at second " + second + ".");
        }
        return second;
    }

    void write(Output out) {
        out.writeByte((wide ? WIDE : 0)
                | (filling ? FILLING : 0)
                | (deletion.isLive() ? 0 : DELETED)
                | (expirySecond == TimeBounds.NEVER ? 0 : EXPIRY_LISTED)
                | (tombstoneSecond == TimeBounds.NEVER ? 0 : TOMBSTONE_LISTED)
                | (savedBytes == 0 ? 0 : HAS_SAVINGS)
                | (round == RepairRounds.FIRST_ROUND ? 0 : HAS_ROUND));
        if (!deletion.isLive()) {
            out.writeDeletionTime(deletion);
        }
        if (expirySecond != TimeBounds.NEVER) {
            out.writeUnsignedVInt(expirySecond);
        }
        if (tombstoneSecond != TimeBounds.NEVER) {
            out.writeUnsignedVInt(tombstoneSecond);
        }
        if (round != RepairRounds.FIRST_ROUND) {
            out.writeUnsignedVInt(round);
        }
        if (savedBytes > 0) {
            out.writeUnsignedVInt(savedBytes);
        }
        if (wide) {
            out.writeLong(maxTimestamp);
        } else if (savedBytes > 0) {
            out.writeUnsignedVInt(dictionaryId);
        }
    }

    /** Returns the partition's content. {@code in} must be positioned just after this header. */
    PartitionContent content(Entry entry, Input in, RowFormat format, Compressor compressor, View view) {
        if (wide ? entry.subtreeCount() < 2 || entry.subtreeCount() > 3 : entry.subtreeCount() > 0) {
            throw new FormatException("A partition has " + entry.subtreeCount() + " subtrees.");
        }
        return wide
                ? WideContent.of(format, compressor, view, entry, savedBytes)
                : packedContent(entry, in, format, compressor);
    }

    /** As {@link #content}, for a packed partition. */
    PackedContent packedContent(Entry entry, Input in, RowFormat format, Compressor compressor) {
        if (dictionaryId == Compressor.PLAIN) {
            return PackedContent.read(format, entry.array(), in);
        }
        byte[] plain = compressor.decompress(dictionaryId, in, in.remaining() + savedBytes);
        return PackedContent.read(format, plain, new Input(plain, 0, plain.length));
    }

    /** Returns an input over at least the first bytes of an entry's value, even if the value was not loaded. */
    static Input startOf(Entry entry) {
        if (entry.isWhole()) {
            return input(entry);
        }
        byte[] start = entry.valueStart();
        return new Input(start, 0, start.length);
    }

    static Input input(Entry entry) {
        return new Input(entry.array(), entry.valueOffset(), entry.valueLength());
    }
}
