package io.cassandrapmem.storage.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import io.cassandrapmem.storage.format.FormatException;
import io.cassandrapmem.storage.format.Input;
import io.cassandrapmem.storage.format.Output;
import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.TypeParser;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.ColumnMetadata.Kind;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.apache.cassandra.utils.FBUtilities;

/**
 * A table's schema as the catalogue stores it, so that a heap can be exported without any other file. It holds enough
 * to decode the rows and write SSTables, and the CQL that creates the table. A node reads and writes rows with its own
 * schema, not with this copy. Immutable.
 */
public final class TableDescription {
    private final byte[] bytes;

    TableDescription(byte[] bytes) {
        this.bytes = bytes;
    }

    static TableDescription of(TableMetadata table) {
        Output out = new Output();
        writeText(out, table.keyspace);
        writeText(out, table.name);
        writeText(out, cqlOf(table));
        writeText(out, table.partitioner.getClass().getName());
        writeText(
                out,
                TableMetadata.Flag.toStringSet(table.flags).stream().sorted().collect(Collectors.joining(",")));
        out.writeUnsignedVInt(table.columns().size());
        table.columns().stream().sorted().forEach(column -> writeColumn(out, column));
        out.writeUnsignedVInt(table.droppedColumns.size());
        table.droppedColumns.values().stream()
                .sorted(Comparator.comparing(dropped -> dropped.column))
                .forEach(dropped -> {
                    writeColumn(out, dropped.column);
                    out.writeLong(dropped.droppedTime);
                });
        return new TableDescription(out.toByteArray());
    }

    /** Returns the name in the form {@code keyspace.table}. */
    public String name() {
        Input in = input();
        return readText(in) + "." + readText(in);
    }

    /** Returns the CQL statements that create the table and its user types. The keyspace must already exist. */
    public String cql() {
        Input in = input();
        readText(in);
        readText(in);
        return readText(in);
    }

    /** Rebuilds the table's metadata: its columns and keys, with default table options. */
    TableMetadata metadata(TableId id) {
        try {
            return parse(id);
        } catch (RuntimeException | AssertionError e) {
            // Cassandra's builders and parsers refuse bad input in many ways, assertions among them.
            throw new FormatException("The stored schema of table " + id + " cannot be read: " + e.getMessage(), e);
        }
    }

    private TableMetadata parse(TableId id) {
        Input in = input();
        String keyspace = readText(in);
        String name = readText(in);
        readText(in);
        TableMetadata.Builder table =
                TableMetadata.builder(keyspace, name, id).partitioner(FBUtilities.newPartitioner(readText(in)));
        table.flags(TableMetadata.Flag.fromStringSet(
                Set.copyOf(Splitter.on(',').omitEmptyStrings().splitToList(readText(in)))));
        for (long left = in.readUnsignedVInt(); left > 0; left--) {
            table.addColumn(readColumn(in, keyspace, name));
        }
        for (long left = in.readUnsignedVInt(); left > 0; left--) {
            table.recordColumnDrop(readColumn(in, keyspace, name), in.readLong());
        }
        return table.build();
    }

    byte[] bytes() {
        return bytes;
    }

    private static String cqlOf(TableMetadata table) {
        Set<String> statements = new LinkedHashSet<>();
        table.columns().stream().sorted().forEach(column -> addTypes(column.type.unwrap(), statements));
        // A materialized view is exported as a regular table with the same columns and keys.
        statements.add(table.unbuild().kind(TableMetadata.Kind.REGULAR).build().toCqlString(true, true, true));
        return String.join("\n\n", statements) + "\n";
    }

    /** Adds the statements for the user types within {@code type}, each after the types that it depends on. */
    private static void addTypes(AbstractType<?> type, Set<String> statements) {
        type.subTypes().forEach(part -> addTypes(part, statements));
        if (type instanceof UserType) {
            statements.add(((UserType) type).toCqlString(false, true));
        }
    }

    private static void writeColumn(Output out, ColumnMetadata column) {
        out.writeSized(ByteBufferUtil.getArray(column.name.bytes));
        writeText(out, column.name.toString());
        writeText(out, column.type.toString());
        writeText(out, column.kind.name());
        out.writeSignedVInt(column.position());
    }

    private static ColumnMetadata readColumn(Input in, String keyspace, String table) {
        ColumnIdentifier name = new ColumnIdentifier(ByteBuffer.wrap(in.readSized()), readText(in));
        AbstractType<?> type = TypeParser.parse(readText(in));
        Kind kind = Kind.valueOf(readText(in));
        return new ColumnMetadata(keyspace, table, name, type, (int) in.readSignedVInt(), kind, null);
    }

    private static void writeText(Output out, String text) {
        out.writeSized(text.getBytes(UTF_8));
    }

    private static String readText(Input in) {
        return new String(in.readSized(), UTF_8);
    }

    private Input input() {
        return new Input(bytes, 0, bytes.length);
    }
}
