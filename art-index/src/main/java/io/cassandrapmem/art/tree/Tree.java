package io.cassandrapmem.art.tree;

import io.cassandrapmem.art.HeapException;
import io.cassandrapmem.art.heap.Commit;
import io.cassandrapmem.art.heap.Pin;
import io.cassandrapmem.art.heap.Priority;
import io.cassandrapmem.art.heap.Shard;
import io.cassandrapmem.art.heap.View;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * An ordered map from byte strings to byte strings that is stored in one shard and changed in place. Each put or remove
 * becomes visible to readers atomically, through a single word. The changes of one commit survive a crash together or
 * not at all.
 *
 * <p>The root reference and the counters are stored in the tree's <b>anchor</b>, a node without slots that never moves:
 *
 * <pre>
 * word 0  header      word 1  root      word 2  entries      word 3  bytes      word 4…  registers
 * </pre>
 *
 * <p>Thread-safe. Every change is part of a commit, and so holds the shard's lock. Readers take no lock. Every view or
 * commit that is passed in must belong to the tree's shard.
 */
public final class Tree {
    public static final int MAX_KEY_BYTES = 1 << 20;
    public static final int MAX_VALUE_BYTES = 1 << 30;
    public static final int MAX_SUBTREES = 255;
    /** The number of words in each tree that the caller may use for its own purposes. They are initially 0. */
    public static final int REGISTERS = 4;

    private static final int ENTRIES = Node.HEADER_WORDS;
    private static final int BYTES = ENTRIES + 1;
    private static final int FIRST_REGISTER = BYTES + 1;

    private final Shard shard;
    private final String name;
    final long anchor;
    /**
     * Set before the anchor can be freed, and cleared only if the commit that drops the tree is abandoned. A reader
     * that has opened its view and then finds the flag clear can therefore read the anchor safely.
     */
    private volatile boolean dropped;

    /** The tag to store in each leaf that is put from now on. Set by the {@link Forest}. */
    volatile int tag = Leaf.UNTAGGED;

    Tree(Shard shard, String name, long anchor) {
        this.shard = shard;
        this.name = name;
        this.anchor = anchor;
    }

    static long createAnchor(Commit commit) {
        return Node.write(commit, new long[FIRST_REGISTER + REGISTERS]);
    }

    public Shard shard() {
        return shard;
    }

    public String name() {
        return name;
    }

    /** A dropped tree reads as empty, and refuses changes. */
    public boolean isDropped() {
        return dropped;
    }

    public byte @Nullable [] get(byte[] key) {
        try (Pin pin = shard.pin()) {
            Entry entry = get(pin, key);
            return entry == null ? null : entry.value();
        }
    }

    public @Nullable Entry get(View view, byte[] key) {
        return get(view, key, MAX_VALUE_BYTES);
    }

    /**
     * Looks up a key in bounded time: an entry whose value is longer than {@code maxValueBytes} may be returned
     * {@linkplain Entry#isWhole without its value}.
     *
     * @return the entry, or null if the key is absent
     */
    public @Nullable Entry get(View view, byte[] key, int maxValueBytes) {
        return NodePath.find(view, root(view), key, maxValueBytes);
    }

    public boolean contains(View view, byte[] key) {
        return NodePath.find(view, root(view), key, 0) != null;
    }

    public Cursor cursor(View view, Scan scan) {
        return new Cursor(view, root(view), scan);
    }

    /** Returns the number of entries, not counting entries of subtrees. */
    public long entries(View view) {
        return read(view, ENTRIES);
    }

    /** Returns the total size of the blocks of the tree's nodes, entries and subtrees. */
    public long sizeBytes(View view) {
        return read(view, BYTES);
    }

    public long register(View view, int index) {
        return read(view, FIRST_REGISTER + Objects.checkIndex(index, REGISTERS));
    }

    /** Sets a register to a value from zero to {@link Commit#MAX_WORD}. */
    public void setRegister(Commit commit, int index, long value) {
        requireLive();
        if (value != register(commit, index)) {
            commit.set(wordAddress(FIRST_REGISTER + index), value);
        }
    }

    /** Puts an entry in a commit of its own. */
    public void put(byte[] key, byte[] value) {
        shard.commit(Priority.WRITE, commit -> put(commit, key, value));
    }

    /**
     * Inserts or replaces an entry. Each subtree of a replaced entry must either be passed again, changed or not, or
     * have been {@linkplain Subtree#clear cleared}. Otherwise its blocks leak.
     */
    public void put(Commit commit, byte[] key, byte[] value, Subtree... subtrees) {
        locate(commit, key).put(value, value.length, subtrees);
    }

    /** Finds a key for a commit that reads the key's entry and then replaces it, which saves the second descent. */
    public Location locate(Commit commit, byte[] key) {
        return new Location(this, commit, key);
    }

    /**
     * Puts an entry so that its leaf shares no segment with the leaf of {@code otherKey}. If the tree is tagged, a
     * {@link Sweep} then finds one of the two entries whichever segment is lost. Defragmentation may later move both
     * into one segment.
     *
     * @throws io.cassandrapmem.art.HeapFullException if the other segments have no room
     */
    public void putApart(Commit commit, byte[] key, byte[] value, byte[] otherKey) {
        putAvoiding(commit, key, value, segmentsOf(commit, otherKey));
    }

    /** As {@link #putApart}, given the numbers of the segments that the entry's leaf must not use. */
    public void putAvoiding(Commit commit, byte[] key, byte[] value, BitSet segments) {
        put(commit, new TreeEdit(commit, root(commit), false, key), value, value.length, Subtree.NONE, segments);
    }

    /** Returns whether {@code key} has an entry whose leaf shares no segment with the leaf of {@code otherKey}. */
    public boolean liesApart(View view, byte[] key, byte[] otherKey) {
        BitSet segments = segmentsOf(view, key);
        return !segments.isEmpty() && !segments.intersects(segmentsOf(view, otherKey));
    }

    /** Returns the numbers of the segments that hold a key's leaf, which are none if the key is absent. */
    public BitSet segmentsOf(View view, byte[] key) {
        NodePath path = new NodePath(view);
        path.locate(root(view), key);
        BitSet segments = new BitSet();
        if (path.found != null) {
            Leaf.forEachBlock(view, path.below, block -> segments.set(view.segmentOf(block)));
        }
        return segments;
    }

    void put(
            Commit commit,
            TreeEdit edit,
            byte[] value,
            int valueLength,
            Subtree[] subtrees,
            @Nullable BitSet avoidedSegments) {
        requireLive();
        long before = commit.growthBytes();
        Entry old = edit.existing();
        commit.avoidSegments(avoidedSegments);
        long leaf = Leaf.write(commit, edit.key, value, valueLength, subtrees, tag);
        commit.avoidSegments(null);
        long root = edit.put(leaf);
        long subtreeBytes = sizeOf(subtrees) - (old == null ? 0 : sizeOf(old.subtrees()));
        publish(commit, root, old == null ? 1 : 0, commit.growthBytes() - before + subtreeBytes);
    }

    /** Removes an entry in a commit of its own. */
    public void remove(byte[] key) {
        shard.commit(Priority.DELETE, commit -> remove(commit, key));
    }

    /**
     * Removes an entry, and adds its subtrees to the garbage list. The subtrees must not have been changed or cleared
     * since the entry was put.
     *
     * @return false if the key was absent
     */
    public boolean remove(Commit commit, byte[] key) {
        requireLive();
        long before = commit.growthBytes();
        TreeEdit edit = new TreeEdit(commit, root(commit), false, key);
        Entry old = edit.existing();
        if (old == null) {
            return false;
        }
        long root = edit.remove();
        publish(commit, root, -1, commit.growthBytes() - before - sizeOf(old.subtrees()));
        for (Subtree subtree : old.subtrees()) {
            GarbageList.add(commit, subtree.root);
        }
        return true;
    }

    void setDropped(boolean dropped) {
        this.dropped = dropped;
    }

    long root(View view) {
        return read(view, Node.HEADER_WORDS - 1);
    }

    private void publish(Commit commit, long root, int addedEntries, long addedBytes) {
        if (root != root(commit)) {
            commit.set(Node.endSlot(anchor), root);
        }
        add(commit, ENTRIES, addedEntries);
        add(commit, BYTES, addedBytes);
    }

    private void add(Commit commit, int index, long amount) {
        if (amount != 0) {
            commit.set(wordAddress(index), read(commit, index) + amount);
        }
    }

    private long read(View view, int index) {
        if (view.shard().number() != shard.number()) {
            throw new IllegalArgumentException("Tree " + name + " lives in shard " + shard.number() + ", not in "
                    + view.shard().number());
        }
        return dropped ? 0 : view.word(wordAddress(index));
    }

    private long wordAddress(int index) {
        return Ref.address(anchor) + (long) index * Long.BYTES;
    }

    private void requireLive() {
        if (dropped) {
            throw new HeapException("Tree " + name + " has been dropped.");
        }
    }

    private static long sizeOf(Subtree[] subtrees) {
        long sum = 0;
        for (Subtree subtree : subtrees) {
            sum += subtree.sizeBytes();
        }
        return sum;
    }
}
