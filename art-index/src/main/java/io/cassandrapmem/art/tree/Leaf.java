package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.HeapDamagedException;
import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.View;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.LongConsumer;
import java.util.zip.CRC32C;

/**
 * Reads and writes leaves. A leaf is the stored form of an entry. It is immutable, and occupies one block or a chain of
 * blocks.
 *
 * <pre>
 * block    0  CRC of the rest, mixed with the block's address
 *          4  length of the block (2 bytes); the top bit says that another block follows, and the next bit that
 *             a tagged leaf begins here
 *          6  only if another block follows: its address (8 bytes), the length of the whole content (4)
 *             a piece of the content
 * content  0  length of the key (22 bits), number of subtrees (9 bits), whether the leaf is tagged (1 bit)
 *          4  only if the leaf is tagged: the tag (4 bytes)
 *             for each subtree: its root and its size in bytes (8 each)
 *             the key, then the value
 * </pre>
 *
 * <p>A <b>link</b> is a block that another block follows. A <b>tag</b> identifies the leaf's tree for a {@link Sweep}.
 * The flag in the block header distinguishes the first block of a tagged leaf from a later block of a chain, whose
 * content a user can choose.
 */
final class Leaf {
    static final int SUBTREE_BYTES = 16;
    static final int COUNTS_BYTES = 4;
    static final int TAG_BYTES = 4;
    static final int UNTAGGED = 0;
    static final int KEY_LENGTH_BITS = 22;
    static final VarHandle INT = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
    static final VarHandle LONG = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    private static final int LENGTH = 4;
    private static final int NEXT = 6;
    private static final int TOTAL = 14;
    private static final int LAST_HEADER_BYTES = 6;
    private static final int LINK_HEADER_BYTES = 18;
    private static final int LINK_FLAG = 0x8000;
    private static final int TAGGED_FLAG = 0x4000;
    private static final int LAST_CONTENT_BYTES = Commit.MAX_BLOCK_BYTES - LAST_HEADER_BYTES;
    private static final int LINK_CONTENT_BYTES = Commit.MAX_BLOCK_BYTES - LINK_HEADER_BYTES;

    private Leaf() {}

    static long write(Commit commit, byte[] key, byte[] value, Subtree[] subtrees) {
        return write(commit, key, value, value.length, subtrees, UNTAGGED);
    }

    /** Writes a leaf whose value is the first {@code valueLength} bytes of {@code value}. */
    static long write(Commit commit, byte[] key, byte[] value, int valueLength, Subtree[] subtrees, int tag) {
        if (key.length > Tree.MAX_KEY_BYTES
                || valueLength > Tree.MAX_VALUE_BYTES
                || subtrees.length > Tree.MAX_SUBTREES) {
            throw new HeapException("An entry with a key of " + key.length + " bytes, a value of " + valueLength
                    + " and " + subtrees.length + " subtrees is beyond the limits of " + Tree.MAX_KEY_BYTES + ", "
                    + Tree.MAX_VALUE_BYTES + " and " + Tree.MAX_SUBTREES + ".");
        }
        int flag = tag == UNTAGGED ? 0 : TAGGED_FLAG;
        byte[] head = head(key, subtrees, tag);
        int lengthBytes = head.length + valueLength;
        if (lengthBytes > Commit.MAX_BLOCK_BYTES) {
            byte[] whole = Arrays.copyOf(head, lengthBytes);
            System.arraycopy(value, 0, whole, head.length, valueLength);
            return writeChain(commit, whole, LAST_HEADER_BYTES, flag);
        }
        long address = commit.allocate(lengthBytes);
        writeBlock(commit, address, head, value, valueLength, flag);
        return Ref.toLeaf(address);
    }

    /** Returns the content that comes before the value, after room for the header of a last block. */
    private static byte[] head(byte[] key, Subtree[] subtrees, int tag) {
        int at = LAST_HEADER_BYTES + COUNTS_BYTES + (tag == UNTAGGED ? 0 : TAG_BYTES);
        byte[] head = new byte[at + subtrees.length * SUBTREE_BYTES + key.length];
        int counts = subtrees.length << KEY_LENGTH_BITS | key.length;
        INT.set(head, LAST_HEADER_BYTES, tag == UNTAGGED ? counts : counts | Integer.MIN_VALUE);
        if (tag != UNTAGGED) {
            INT.set(head, at - TAG_BYTES, tag);
        }
        for (Subtree subtree : subtrees) {
            LONG.set(head, at, subtree.root);
            LONG.set(head, at + Long.BYTES, subtree.sizeBytes());
            at += SUBTREE_BYTES;
        }
        System.arraycopy(key, 0, head, at, key.length);
        return head;
    }

    private static long writeChain(Commit commit, byte[] content, int start, int firstFlag) {
        long first = commit.allocate(Commit.MAX_BLOCK_BYTES);
        long address = first;
        byte[] link = new byte[Commit.MAX_BLOCK_BYTES];
        INT.set(link, TOTAL, content.length - start);
        int at = start;
        while (content.length - at > LAST_CONTENT_BYTES) {
            System.arraycopy(content, at, link, LINK_HEADER_BYTES, LINK_CONTENT_BYTES);
            at += LINK_CONTENT_BYTES;
            long next = commit.allocate(Math.min(LAST_HEADER_BYTES + content.length - at, Commit.MAX_BLOCK_BYTES));
            LONG.set(link, NEXT, next);
            writeBlock(commit, address, link, address == first ? LINK_FLAG | firstFlag : LINK_FLAG);
            address = next;
        }
        writeBlock(commit, address, Arrays.copyOfRange(content, at - LAST_HEADER_BYTES, content.length), 0);
        return Ref.toLeaf(first);
    }

    private static void writeBlock(Commit commit, long address, byte[] block, int flag) {
        writeBlock(commit, address, block, block, 0, flag);
    }

    /**
     * Writes a block that consists of {@code head} and the first {@code restLength} bytes of {@code rest}. Fills in the
     * block's length, flags and CRC, for which {@code head} has room.
     */
    private static void writeBlock(Commit commit, long address, byte[] head, byte[] rest, int restLength, int flag) {
        int lengthBytes = head.length + restLength;
        assert lengthBytes <= Commit.MAX_BLOCK_BYTES : "block too long";
        head[LENGTH] = (byte) lengthBytes;
        head[LENGTH + 1] = (byte) ((lengthBytes | flag) >>> Byte.SIZE);
        INT.set(head, 0, crc(address, head, rest, restLength));
        commit.write(address, head, 0, head.length);
        if (restLength > 0) {
            commit.write(address + head.length, rest, 0, restLength);
        }
    }

    static Entry read(View view, long leaf) {
        return read(view, leaf, Tree.MAX_VALUE_BYTES);
    }

    /** Reads the key and the subtrees. If the leaf is a chain, reads only the start of the value. */
    static Entry readHead(View view, long leaf) {
        return read(view, leaf, 0);
    }

    /** Reads an entry, but leaves out the value if the leaf is a chain and the value is longer than the limit. */
    static Entry read(View view, long leaf, int maxValueBytes) {
        byte[] first = readBlock(view, Ref.address(leaf));
        if (!isLink(first)) {
            return new Entry(first, LAST_HEADER_BYTES, true, null);
        }
        int totalBytes = (int) INT.get(first, TOTAL);
        int headBytes = new Entry(first, LINK_HEADER_BYTES, false, null).valueOffset() - LINK_HEADER_BYTES;
        int valueBytes = totalBytes - headBytes;
        if (valueBytes <= Math.max(0, maxValueBytes)) {
            return new Entry(readChain(view, leaf, first, totalBytes), 0, false, null);
        }
        byte[] content = readChain(view, leaf, first, headBytes + Math.min(valueBytes, Entry.VALUE_START_BYTES));
        byte[] start = Arrays.copyOfRange(content, headBytes, content.length);
        return new Entry(Arrays.copyOf(content, headBytes), 0, false, new Entry.Unread(leaf, valueBytes, start));
    }

    /** Reads the first {@code lengthBytes} of a chain's content. */
    private static byte[] readChain(View view, long leaf, byte[] first, int lengthBytes) {
        byte[] content = new byte[lengthBytes];
        byte[] block = first;
        int at = 0;
        while (true) {
            int start = isLink(block) ? LINK_HEADER_BYTES : LAST_HEADER_BYTES;
            int length = Math.min(block.length - start, content.length - at);
            System.arraycopy(block, start, content, at, length);
            at += length;
            if (at == content.length) {
                return content;
            }
            if (!isLink(block)) {
                throw view.damage(Ref.address(leaf), "a chain ends early");
            }
            block = readBlock(view, (long) LONG.get(block, NEXT));
        }
    }

    /**
     * Returns the tag of the leaf that begins at {@code address}, or {@link #UNTAGGED} if no tagged leaf begins there.
     * The block may be of any kind. A node can appear to have the flag set; it then fails the checksum, and this method
     * throws as it does for damage.
     */
    static int tagAt(View view, long address) {
        try {
            if ((view.rawLong(address) >>> (LENGTH * Byte.SIZE) & TAGGED_FLAG) == 0) {
                return UNTAGGED;
            }
        } catch (InternalError fault) {
            throw view.unreadable(address, fault);
        }
        byte[] block = readBlock(view, address);
        return (int) INT.get(block, (isLink(block) ? LINK_HEADER_BYTES : LAST_HEADER_BYTES) + COUNTS_BYTES);
    }

    /** Returns the length of the leaf's block at an address, or 0 if the block there is a node or is damaged. */
    static int lengthAt(View view, long address) {
        int length = claimedLength(view, address);
        try {
            return isPossible(length) ? readBlock(view, address).length : 0;
        } catch (HeapDamagedException e) {
            return 0;
        }
    }

    /** Passes the address of each of the leaf's blocks to {@code action}, after verifying the block's checksum. */
    static void forEachBlock(View view, long leaf, LongConsumer action) {
        long address = Ref.address(leaf);
        while (address != 0) {
            byte[] block = readBlock(view, address);
            action.accept(address);
            address = isLink(block) ? (long) LONG.get(block, NEXT) : 0;
        }
    }

    private static byte[] readBlock(View view, long address) {
        try {
            return loadAndCheck(view, address);
        } catch (InternalError fault) {
            throw view.unreadable(address, fault);
        }
    }

    private static byte[] loadAndCheck(View view, long address) {
        int length = claimedLength(view, address);
        if (!isPossible(length)) {
            throw view.damage(address, "a block claims a length of " + length);
        }
        byte[] block = new byte[length];
        view.read(address, block, 0, length);
        if ((int) INT.get(block, 0) != crc(address, block, block, 0)) {
            throw view.damage(address, "a block fails its checksum");
        }
        return block;
    }

    private static int claimedLength(View view, long address) {
        return (int) (view.rawLong(address) >>> (LENGTH * Byte.SIZE)) & (TAGGED_FLAG - 1);
    }

    private static boolean isPossible(int length) {
        return length > LAST_HEADER_BYTES && length <= Commit.MAX_BLOCK_BYTES;
    }

    private static boolean isLink(byte[] block) {
        return block[LENGTH + 1] < 0;
    }

    private static int crc(long address, byte[] head, byte[] rest, int restLength) {
        CRC32C crc = new CRC32C();
        crc.update(head, LENGTH, head.length - LENGTH);
        crc.update(rest, 0, restLength);
        return (int) crc.getValue() ^ Long.hashCode(address);
    }
}
