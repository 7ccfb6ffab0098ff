package io.cassandrapmem.node.metrics;

import java.util.Collection;
import java.util.List;
import java.util.function.Supplier;
import org.apache.cassandra.db.virtual.AbstractVirtualTable;
import org.apache.cassandra.db.virtual.SimpleDataSet;
import org.apache.cassandra.dht.LocalPartitioner;
import org.apache.cassandra.schema.TableMetadata;

/**
 * A virtual table with a row for each subject and a column for each figure. Immutable: each query reads the figures
 * afresh.
 */
final class FigureTable<T> extends AbstractVirtualTable {
    static final String KEYSPACE = "system_pmem";

    private final List<Figure<T>> key;
    private final List<Figure<T>> columns;
    private final Supplier<Collection<T>> subjects;

    /** @param keySize how many of the leading figures form the primary key. The first figure is the partition key. */
    FigureTable(String name, String comment, List<Figure<T>> figures, int keySize, Supplier<Collection<T>> subjects) {
        super(metadataOf(name, comment, figures, keySize));
        this.key = figures.subList(0, keySize);
        this.columns = figures.subList(keySize, figures.size());
        this.subjects = subjects;
    }

    private static <T> TableMetadata metadataOf(String name, String comment, List<Figure<T>> figures, int keySize) {
        Figure<T> first = figures.get(0);
        TableMetadata.Builder table = TableMetadata.builder(KEYSPACE, name)
                .comment(comment)
                .kind(TableMetadata.Kind.VIRTUAL)
                .partitioner(new LocalPartitioner(first.type))
                .addPartitionKeyColumn(first.name, first.type);
        figures.subList(1, keySize).forEach(figure -> table.addClusteringColumn(figure.name, figure.type));
        figures.subList(keySize, figures.size()).forEach(figure -> table.addRegularColumn(figure.name, figure.type));
        return table.build();
    }

    @Override
    public DataSet data() {
        SimpleDataSet rows = new SimpleDataSet(metadata());
        for (T subject : subjects.get()) {
            rows.row(key.stream().map(figure -> figure.of(subject)).toArray());
            columns.forEach(figure -> rows.column(figure.name, figure.of(subject)));
        }
        return rows;
    }
}
