package io.cassandrapmem.node;

import io.cassandrapmem.art.heap.Heap;
import io.cassandrapmem.memtable.HeapMemtable;
import io.cassandrapmem.memtable.OpenTables;
import io.cassandrapmem.memtable.Residency;
import io.cassandrapmem.overlay.Overlay;
import io.cassandrapmem.overlay.ResidentMemtable;
import java.util.Collection;
import java.util.List;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.virtual.AbstractVirtualTable;
import org.apache.cassandra.db.virtual.SimpleDataSet;
import org.apache.cassandra.db.virtual.VirtualKeyspace;
import org.apache.cassandra.dht.LocalPartitioner;
import org.apache.cassandra.schema.TableMetadata;

/** The virtual keyspace {@code system_pmem}. */
final class SystemPmem extends VirtualKeyspace {
    private static final String NAME = "system_pmem";

    SystemPmem(Collection<OpenHeap> heaps) {
        super(NAME, List.of(new Heaps(heaps), new Tables()));
    }

    private static TableMetadata.Builder table(String name, String comment, String partitionKey) {
        return TableMetadata.builder(NAME, name)
                .comment(comment)
                .kind(TableMetadata.Kind.VIRTUAL)
                .partitioner(new LocalPartitioner(UTF8Type.instance))
                .addPartitionKeyColumn(partitionKey, UTF8Type.instance);
    }

    private static final class Heaps extends AbstractVirtualTable {
        private final Collection<OpenHeap> heaps;

        Heaps(Collection<OpenHeap> heaps) {
            super(table("heaps", "the heap of each pmem memtable configuration", "name")
                    .addRegularColumn("directory", UTF8Type.instance)
                    .addRegularColumn("medium", UTF8Type.instance)
                    .addRegularColumn("durability", UTF8Type.instance)
                    .addRegularColumn("capacity_bytes", LongType.instance)
                    .addRegularColumn("used_bytes", LongType.instance)
                    .addRegularColumn("free_bytes", LongType.instance)
                    .addRegularColumn("open_millis", LongType.instance)
                    .build());
            this.heaps = heaps;
        }

        @Override
        public DataSet data() {
            SimpleDataSet rows = new SimpleDataSet(metadata());
            for (OpenHeap open : heaps) {
                Heap heap = open.store.heap();
                rows.row(open.settings.name)
                        .column("directory", heap.location())
                        .column("medium", heap.kind().toString())
                        .column("durability", open.settings.durability.toString())
                        .column("capacity_bytes", open.settings.sizeBytes)
                        .column("used_bytes", heap.usedBytes())
                        .column("free_bytes", heap.freeBytes())
                        .column("open_millis", open.openMillis);
            }
            return rows;
        }
    }

    private static final class Tables extends AbstractVirtualTable {
        Tables() {
            super(table("tables", "the tables that are, or ask to be, in a heap", "keyspace_name")
                    .addClusteringColumn("table_name", UTF8Type.instance)
                    .addRegularColumn("partitions", LongType.instance)
                    .addRegularColumn("used_bytes", LongType.instance)
                    .addRegularColumn("sstables", Int32Type.instance)
                    .addRegularColumn("short_path_hits", LongType.instance)
                    .addRegularColumn("short_path_misses", LongType.instance)
                    .addRegularColumn("kept_in_sstables_because", UTF8Type.instance)
                    .build());
        }

        @Override
        public DataSet data() {
            SimpleDataSet rows = new SimpleDataSet(metadata());
            for (ColumnFamilyStore table : OpenTables.all()) {
                List<ResidentMemtable> residents = Overlay.residents(table);
                if (Residency.isAskedFor(table.metadata()) || !residents.isEmpty()) {
                    rows.row(table.getKeyspaceName(), table.name)
                            .column(
                                    "partitions",
                                    residents.stream()
                                            .mapToLong(Memtable::partitionCount)
                                            .sum())
                            .column(
                                    "used_bytes",
                                    residents.stream()
                                            .mapToLong(Memtable::getLiveDataSize)
                                            .sum())
                            .column("sstables", table.getLiveSSTables().size())
                            .column(
                                    "kept_in_sstables_because",
                                    Residency.obstacle(table.metadata()).orElse(null));
                    HeapMemtable.of(table).stream()
                            .map(HeapMemtable::standing)
                            .findAny()
                            .ifPresent(standing -> rows.column("short_path_hits", standing.shortPathHits())
                                    .column("short_path_misses", standing.shortPathMisses()));
                }
            }
            return rows;
        }
    }
}
