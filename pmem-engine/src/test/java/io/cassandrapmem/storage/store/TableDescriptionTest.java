package io.cassandrapmem.storage.store;

import static org.assertj.core.api.Assertions.assertThat;

import io.cassandrapmem.art.sim.Soak;
import io.cassandrapmem.storage.format.Keys;
import io.cassandrapmem.storage.format.RandomRows;
import io.cassandrapmem.storage.model.FakeClock;
import io.cassandrapmem.storage.model.RandomUpdates;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.FieldIdentifier;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringComparator;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.ReversedType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class TableDescriptionTest {
    @BeforeAll
    static void initializeCassandra() {
        RandomRows.initializeCassandra();
    }

    static LongStream seeds() {
        return Soak.seeds(40, 2000);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void aRandomTableComesBackWithItsColumnsAndDrops(long seed) {
        RandomUpdates updates =
                new RandomUpdates(new Random(new SplittableRandom(seed).nextLong()), new FakeClock(), 1);
        for (int i = 0; i < 5; i++) {
            updates.alter();
        }
        TableMetadata table = updates.table();
        ClusteringComparator back = assertRoundTrip(table).metadata(table.id).comparator;
        for (Clustering<?> name : updates.names(false)) {
            assertThat(Keys.clustering(back, name)).isEqualTo(Keys.clustering(table.comparator, name));
        }
    }

    @Test
    void compositeAndReversedKeysQuotedNamesAndNestedTypesComeBack() {
        UserType inner = new UserType(
                "Shop",
                ByteBufferUtil.bytes("Point"),
                List.of(FieldIdentifier.forQuoted("X y")),
                List.of(Int32Type.instance),
                false);
        UserType outer = new UserType(
                "Shop",
                ByteBufferUtil.bytes("route"),
                List.of(FieldIdentifier.forQuoted("stops")),
                List.of(ListType.getInstance(inner, false)),
                true);
        ColumnIdentifier odd = new ColumnIdentifier("a \"b\", \u00fc", true);
        TableMetadata table = TableMetadata.builder("Shop", "Orders")
                .partitioner(Murmur3Partitioner.instance)
                .addPartitionKeyColumn("z", UTF8Type.instance)
                .addPartitionKeyColumn("a", Int32Type.instance)
                .addClusteringColumn("y", ReversedType.getInstance(inner))
                .addClusteringColumn("b", LongType.instance)
                .addStaticColumn(odd, UTF8Type.instance)
                .addRegularColumn("select", outer)
                .recordColumnDrop(
                        ColumnMetadata.regularColumn(
                                "Shop", "Orders", "old", SetType.getInstance(Int32Type.instance, true)),
                        42)
                .build();

        TableDescription description = assertRoundTrip(table);

        assertThat(description.name()).isEqualTo("Shop.Orders");
        assertThat(description.cql())
                .containsSubsequence(
                        "CREATE TYPE IF NOT EXISTS \"Shop\".\"Point\"",
                        "CREATE TYPE IF NOT EXISTS \"Shop\".route",
                        "CREATE TABLE IF NOT EXISTS \"Shop\".\"Orders\"",
                        "PRIMARY KEY ((z, a), y, b)",
                        "CLUSTERING ORDER BY (y DESC, b ASC)",
                        "DROP old USING TIMESTAMP 42")
                .containsOnlyOnce("CREATE TYPE IF NOT EXISTS \"Shop\".\"Point\"")
                .contains("\"a \"\"b\"\", \u00fc\" text static");
    }

    private static TableDescription assertRoundTrip(TableMetadata table) {
        TableDescription description =
                new TableDescription(TableDescription.of(table).bytes());
        TableMetadata back = description.metadata(table.id);
        assertThat(columns(back)).containsExactlyInAnyOrderElementsOf(columns(table));
        assertThat(back.partitionKeyType).isEqualTo(table.partitionKeyType);
        assertThat(back.partitioner).isSameAs(table.partitioner);
        assertThat(back.flags).isEqualTo(table.flags);
        return description;
    }

    /**
     * Types are compared by name, as in an SSTable's header. The name does not record that the parts of a frozen type
     * are frozen too.
     */
    private static List<String> columns(TableMetadata table) {
        return Stream.concat(
                        table.columns().stream().map(TableDescriptionTest::text),
                        table.droppedColumns.values().stream()
                                .map(dropped -> text(dropped.column) + " dropped at " + dropped.droppedTime))
                .toList();
    }

    private static String text(ColumnMetadata column) {
        return List.of(column.name, column.kind, column.position(), column.isComplex(), column.type)
                .toString();
    }
}
