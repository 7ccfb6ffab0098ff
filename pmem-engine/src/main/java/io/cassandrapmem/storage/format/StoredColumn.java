package io.cassandrapmem.storage.format;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.ByteBufferAccessor;
import org.apache.cassandra.db.marshal.TypeParser;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * One entry of a {@link ColumnDictionary}. Immutable.
 *
 * <p>An entry is identified by the column's name and layout. The layout is whether the column is static, whether it is
 * complex, and the width of its values. The type is not part of the identity, so the column keeps its entry after ALTER
 * TYPE, and after a DROP and an ADD with a compatible type. The entry stores the first type that it saw, and uses that
 * type only when the reader's schema lacks the column.
 */
final class StoredColumn {
    /** The width of a column whose values carry their own length. */
    static final int VARIABLE_WIDTH = 0;

    private static final int STATIC = 0x01;
    private static final int COMPLEX = 0x02;

    private final ColumnIdentifier name;
    private final AbstractType<?> type;
    private final int flags;
    private final int widthBytes;

    StoredColumn(ColumnMetadata column) {
        this(column.name, column.type, column.isStatic());
    }

    private StoredColumn(ColumnIdentifier name, AbstractType<?> type, boolean isStatic) {
        this.name = name;
        this.type = type;
        this.flags = flags(isStatic, type.isMultiCell());
        this.widthBytes = widthBytes(type);
    }

    static StoredColumn read(Input in) {
        int flags = in.readByte();
        long widthBytes = in.readUnsignedVInt();
        ByteBuffer name = ByteBufferUtil.clone(in.readValue(in.readLength()));
        String typeName = text(in.readValue(in.readLength()));

        StoredColumn column =
                new StoredColumn(new ColumnIdentifier(name, text(name)), parse(typeName), (flags & STATIC) != 0);
        if (column.flags != flags || column.widthBytes != widthBytes) {
            throw in.malformed("the layout of column " + column.name + " is not that of its type " + typeName);
        }
        return column;
    }

    void write(Output out) {
        out.writeByte(flags);
        out.writeUnsignedVInt(widthBytes);
        out.writeValueWithLength(name.bytes, ByteBufferAccessor.instance);
        out.writeValueWithLength(UTF_8.encode(type.toString()), ByteBufferAccessor.instance);
    }

    ColumnIdentifier name() {
        return name;
    }

    int widthBytes() {
        return widthBytes;
    }

    /** Whether the cells of {@code column} are stored under this entry. */
    boolean describes(ColumnMetadata column) {
        return flags == flags(column.isStatic(), column.isComplex())
                && widthBytes == widthBytes(column.type)
                && name.equals(column.name);
    }

    boolean hasLayoutOf(StoredColumn other) {
        return flags == other.flags && widthBytes == other.widthBytes;
    }

    /**
     * Returns the table's column that this entry describes. If the table has no such column, returns a substitute that
     * sorts and merges as the original column did.
     */
    ColumnMetadata resolveIn(TableMetadata table) {
        ColumnMetadata current = table.getColumn(name);
        if (current != null && !current.isPrimaryKeyColumn() && describes(current)) {
            return current;
        }
        ColumnMetadata.Kind kind = (flags & STATIC) != 0 ? ColumnMetadata.Kind.STATIC : ColumnMetadata.Kind.REGULAR;
        return new ColumnMetadata(table.keyspace, table.name, name, type, ColumnMetadata.NO_POSITION, kind, null);
    }

    private static int flags(boolean isStatic, boolean isComplex) {
        return (isStatic ? STATIC : 0) | (isComplex ? COMPLEX : 0);
    }

    private static int widthBytes(AbstractType<?> type) {
        return Math.max(type.valueLengthIfFixed(), VARIABLE_WIDTH);
    }

    private static String text(ByteBuffer utf8) {
        return UTF_8.decode(utf8.duplicate()).toString();
    }

    private static AbstractType<?> parse(String typeName) {
        try {
            return new TypeParser(typeName).parse();
        } catch (RuntimeException | AssertionError | LinkageError | StackOverflowError e) {
            // Cassandra's parser recurses, loads classes by name and asserts on type arguments, so a damaged type name
            // can cause any of these errors.
            throw new FormatException("Cannot load the column type " + typeName, e);
        }
    }
}
