package io.cassandrapmem.storage.format;

import com.google.common.collect.ImmutableListMultimap;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.db.Columns;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.schema.ColumnMetadata;

/**
 * Gives a small, stable id to each regular and static column that a table has ever stored, and records what is needed
 * to decode the column's cells. Immutable.
 *
 * <p>Entries are only appended, so a dictionary can decode every row that was written with an earlier version of it.
 */
public final class ColumnDictionary {
    public static final ColumnDictionary EMPTY = new ColumnDictionary(List.of());

    static final int ABSENT = -1;

    /** The version of the row format. A row does not store a version, so the dictionary stores it for all its rows. */
    private static final int FORMAT_VERSION = 1;

    private final StoredColumn[] entries;
    private final ImmutableListMultimap<ColumnIdentifier, Integer> idsByName;

    private ColumnDictionary(List<StoredColumn> entries) {
        this.entries = entries.toArray(new StoredColumn[0]);
        ImmutableListMultimap.Builder<ColumnIdentifier, Integer> ids = ImmutableListMultimap.builder();
        for (int id = 0; id < entries.size(); id++) {
            ids.put(entries.get(id).name(), id);
        }
        this.idsByName = ids.build();
    }

    /** The inverse of {@link #encode()}. */
    public static ColumnDictionary decode(byte[] bytes) {
        Input in = new Input(bytes, 0, bytes.length);
        int version = in.readByte();
        if (version != FORMAT_VERSION) {
            throw new FormatException("The row format has version " + version + ", but this release reads version "
                    + FORMAT_VERSION + ". Use the release that wrote it.");
        }
        List<StoredColumn> entries = new ArrayList<>();
        for (int left = in.readLength(); left > 0; left--) {
            entries.add(StoredColumn.read(in));
        }
        in.expectEnd();
        ColumnDictionary dictionary = new ColumnDictionary(entries);
        dictionary.checkEntriesAreDistinct();
        return dictionary;
    }

    public byte[] encode() {
        Output out = new Output();
        out.writeByte(FORMAT_VERSION);
        out.writeUnsignedVInt(entries.length);
        for (StoredColumn entry : entries) {
            entry.write(out);
        }
        return out.toByteArray();
    }

    /** Whether every one of the columns has an id. */
    public boolean covers(RegularAndStaticColumns columns) {
        return covers(columns.regulars) && covers(columns.statics);
    }

    /**
     * Returns a dictionary that keeps all existing ids and has an id for each of the columns. Returns {@code this} if
     * no column needs a new id.
     */
    public ColumnDictionary extendedWith(RegularAndStaticColumns columns) {
        List<StoredColumn> extended = new ArrayList<>(List.of(entries));
        // Regular columns get their ids first, because a row whose first column has id 0 need not store that id.
        for (Columns group : List.of(columns.regulars, columns.statics)) {
            for (ColumnMetadata column : group) {
                if (idOf(column, 0) == ABSENT) {
                    extended.add(new StoredColumn(column));
                }
            }
        }
        return extended.size() == entries.length ? this : new ColumnDictionary(extended);
    }

    /** Returns the number of ids. If one version of a dictionary is larger than another, it is the later version. */
    public int size() {
        return entries.length;
    }

    StoredColumn entry(int id) {
        return entries[id];
    }

    /**
     * Returns the column's id, or {@link #ABSENT}.
     *
     * @param likelyId the id to try first. Callers usually visit columns in the order of their ids, so passing the
     *     previous id plus one usually avoids hashing the name.
     */
    int idOf(ColumnMetadata column, int likelyId) {
        if (likelyId < entries.length && entries[likelyId].describes(column)) {
            return likelyId;
        }
        for (int id : idsByName.get(column.name)) {
            if (entries[id].describes(column)) {
                return id;
            }
        }
        return ABSENT;
    }

    /** As {@link #idOf}, but throws {@link IllegalArgumentException} if the column has no id. */
    int requireIdOf(ColumnMetadata column, int likelyId) {
        int id = idOf(column, likelyId);
        if (id == ABSENT) {
            throw new IllegalArgumentException("The column dictionary of " + column.ksName + '.' + column.cfName
                    + " does not cover " + column + ". Extend it before encoding the row.");
        }
        return id;
    }

    private boolean covers(Columns columns) {
        if (columns.isEmpty()) {
            return true;
        }
        int id = -1;
        for (ColumnMetadata column : columns) {
            id = idOf(column, id + 1);
            if (id == ABSENT) {
                return false;
            }
        }
        return true;
    }

    private void checkEntriesAreDistinct() {
        for (int id = 0; id < entries.length; id++) {
            for (int sameNameId : idsByName.get(entries[id].name())) {
                if (sameNameId != id && entries[sameNameId].hasLayoutOf(entries[id])) {
                    throw new FormatException("The column dictionary lists " + entries[id].name() + " twice");
                }
            }
        }
    }
}
