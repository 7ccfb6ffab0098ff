package io.cassandrapmem.storage.partition;

import io.cassandrapmem.art.heap.Commit;
import org.apache.cassandra.db.partitions.PartitionUpdate;

/**
 * The changes to one entry of a hot copy. An entry is either complete, or flagged as <b>filling</b>. A filling entry
 * takes the table's writes like any other, but no read returns it.
 *
 * <p>Immutable. Each method runs inside a commit of the tree's shard.
 */
public final class HotEdit {
    private final PartitionTree tree;
    private final byte[] key;

    public HotEdit(PartitionTree tree, byte[] key) {
        this.tree = tree;
        this.key = key;
    }

    /** Applies one of the table's writes. See {@link PartitionTree#mergeBriefly} for {@code isBrief}. */
    public void follow(Commit commit, PartitionUpdate update, TimeBounds times, Coverage coverage, boolean isBrief) {
        PartitionEdit edit = new PartitionEdit(commit, tree, key, tree.table.format(), isBrief);
        if (!edit.existed) {
            if (coverage == Coverage.PARTIAL) {
                return;
            }
            edit.header.filling = coverage == Coverage.LOADING;
        }
        tree.merge(commit, edit, update, times, false);
    }

    /** Replaces the entry with an empty filling entry. A key without an entry gets one only if {@code mayCreate}. */
    public void clear(Commit commit, boolean mayCreate) {
        PartitionEdit edit = new PartitionEdit(commit, tree, key, tree.table.format());
        if (edit.existed || mayCreate) {
            edit.eraseSome();
            edit.header.filling = true;
            edit.save();
        }
    }

    /**
     * Merges one of the {@link PartitionPieces} of the partition into its filling entry.
     *
     * @param creates true to create the entry first
     * @param isLast true to make the entry complete
     * @return false, with nothing changed, if {@code creates} is true and the key has an entry, or if it is false and
     *     the key has no filling entry
     */
    public boolean addPiece(
            Commit commit,
            PartitionUpdate piece,
            TimeBounds times,
            Coverage coverage,
            boolean creates,
            boolean isLast) {
        PartitionEdit edit = new PartitionEdit(commit, tree, key, tree.table.format());
        if (creates ? edit.existed : !edit.header.filling) {
            return false;
        }
        edit.header.filling = !isLast;
        edit.keepsEmpty = coverage == Coverage.PARTIAL;
        tree.merge(commit, edit, piece, times, false);
        return true;
    }

    /** Removes the entry, if there is one. */
    public void evict(Commit commit) {
        PartitionEdit edit = new PartitionEdit(commit, tree, key, tree.table.format());
        edit.eraseSome();
        edit.save();
    }
}
