package io.cassandrapmem.system.differential;

import static io.cassandrapmem.system.differential.Fragment.NONE;
import static io.cassandrapmem.system.differential.Fragment.commas;
import static io.cassandrapmem.system.differential.Fragment.cql;
import static io.cassandrapmem.system.differential.Fragment.where;
import static io.cassandrapmem.system.differential.Relations.and;

import io.cassandrapmem.system.differential.Table.Column;
import io.cassandrapmem.system.differential.Table.Kind;
import io.cassandrapmem.system.differential.Type.ListOf;
import io.cassandrapmem.system.differential.Type.UserType;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Generates random SELECT statements. */
final class Reads {
    private final Table table;
    private final Dice dice;
    private final Relations relations;

    Reads(Table table, Dice dice) {
        this.table = table;
        this.dice = dice;
        this.relations = new Relations(table, dice);
    }

    /** Returns a query for all rows and columns, with TTLs and write times where those are comparable. */
    Fragment everything() {
        return cql("SELECT %s FROM $table", everyDetail());
    }

    Fragment whole(List<ByteBuffer> partition) {
        return select(cql("*"), relations.partition(partition), NONE);
    }

    Fragment onePartition() {
        List<Fragment> key = relations.partition(relations.anyPartition());
        return select(selection(), and(key, someRows()), cql("%s%s", order(), limits()));
    }

    Fragment severalPartitions() {
        return select(selection(), and(relations.partitions(relations.anyPartition()), someRows()), limits());
    }

    Fragment scan() {
        return select(selection(), someTokens(), limits());
    }

    Fragment distinct() {
        List<Object> columns = new ArrayList<>(table.partitionKey());
        if (dice.oneIn(2)) {
            columns.addAll(table.statics());
        }
        return select(cql("DISTINCT %s", commas(columns)), somePartitions(), limit("LIMIT"));
    }

    Fragment aggregate() {
        Column column = dice.pick(table.columns());
        List<Column> counted = table.hasExpiringMarkers() ? table.columns() : List.of(column);
        Fragment counts =
                commas(counted.stream().map(each -> cql("count(%s)", each)).toList());
        Fragment functions = cql("count(*), %s, min(%s), max(%s)", counts, column, column);
        if (dice.oneIn(3)) {
            return select(functions, somePartitions(), NONE);
        }
        int groupColumns =
                table.partitionKey().size() + dice.below(table.clustering().size() + 1);
        Fragment group = commas(table.primaryKey().subList(0, groupColumns));
        return select(cql("%s, %s", group, functions), somePartitions(), cql(" GROUP BY %s%s", group, limits()));
    }

    Fragment filtered() {
        List<Column> comparable = table.columns().stream()
                .filter(column -> !(column.type() instanceof UserType))
                .toList();
        List<Fragment> filters = dice.oneIn(3)
                ? List.of(relations.filter(dice.pick(table.primaryKey())))
                : and(
                        somePartitions(),
                        dice.some(comparable, 2).stream().map(relations::filter).toList());
        return select(selection(), filters, cql("%s ALLOW FILTERING", limits()));
    }

    /** @param narrows whether the query may also restrict the partition key or its token */
    Fragment searched(List<Fragment> filters, boolean narrows) {
        List<Fragment> restrictions = narrows && dice.oneIn(2) ? and(somePartitions(), filters) : filters;
        return select(cql("*"), restrictions, cql("%s ALLOW FILTERING", limit("LIMIT")));
    }

    private static Fragment select(Fragment selection, List<Fragment> restrictions, Fragment clauses) {
        return cql("SELECT %s FROM $table%s%s", selection, where(restrictions), clauses);
    }

    private List<Fragment> someRows() {
        return switch (dice.below(8)) {
            case 0, 1 -> List.of();
            case 2 -> relations.clustering(relations.anyClustering());
            case 3 -> relations.rows();
            case 4 -> relations.rowsByTuples();
            default -> relations.slice();
        };
    }

    private List<Fragment> someTokens() {
        return dice.oneIn(3) ? List.of() : relations.tokenRange();
    }

    private List<Fragment> somePartitions() {
        return dice.oneIn(2) ? relations.partition(relations.anyPartition()) : someTokens();
    }

    private Fragment order() {
        return table.clustering().isEmpty() || dice.oneIn(2) ? NONE : cql(" ORDER BY %s", table.order(true));
    }

    private Fragment limits() {
        return cql("%s%s", limit("PER PARTITION LIMIT"), limit("LIMIT"));
    }

    private Fragment limit(String keyword) {
        return dice.oneIn(4) ? cql(" %s %s", keyword, dice.oneOf(1, 2, 5, 50)) : NONE;
    }

    private Fragment selection() {
        return switch (dice.below(table.hasExpiringMarkers() ? 2 : 4)) {
            case 0 -> cql("*");
            case 1 -> everyDetail();
            default ->
                commas(and(
                        List.of(cql("%s", dice.pick(table.primaryKey()))),
                        dice.some(table.columns(), 3).stream().map(this::partOf).toList()));
        };
    }

    private Fragment everyDetail() {
        return commas(and(
                List.of(commas(table.primaryKey())),
                table.columns().stream().map(this::details).toList()));
    }

    private Fragment details(Column column) {
        if (table.kind() == Kind.COUNTERS) {
            return cql("%s", column);
        }
        Fragment writeTime = table.hasClientTimestamps() ? cql(", writetime(%s)", column) : NONE;
        return cql("%s, ttl(%s)%s", column, column, writeTime);
    }

    /** Selecting part of a column lets the store skip the other cells. */
    private Fragment partOf(Column column) {
        Type type = column.type();
        if (type instanceof UserType user && dice.oneIn(2)) {
            return cql("%s.%s", column, UserType.field(dice.below(user.fields().size())));
        }
        if (type instanceof Type.Collection collection && !(type instanceof ListOf) && dice.oneIn(2)) {
            return cql(
                    dice.oneOf("%s[%s]", "%s[%s..]", "%s[..%s]"),
                    column,
                    collection.members().value(dice));
        }
        return dice.oneIn(2) ? details(column) : cql("%s", column);
    }
}
