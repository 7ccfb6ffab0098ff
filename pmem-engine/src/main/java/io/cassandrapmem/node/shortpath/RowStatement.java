package io.cassandrapmem.node.shortpath;

import com.google.common.collect.Iterables;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.UpdateParameters;
import org.apache.cassandra.cql3.functions.Function;
import org.apache.cassandra.cql3.restrictions.StatementRestrictions;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.service.ClientState;
import org.jspecify.annotations.Nullable;

/**
 * An INSERT, UPDATE or DELETE, alone or as a part of a batch. The short path runs the statement only if it
 * {@link #writesOneRow}. Immutable.
 */
final class RowStatement {
    final ModificationStatement cql;
    /** Whether the statement writes one row or deletes one partition, and needs no condition and no read. */
    final boolean writesOneRow;

    private final StatementRestrictions restrictions;
    private final boolean setsPlainColumns;
    /** The indexes of the values that make up the partition key, or null unless bound values alone make it up. */
    private final short @Nullable [] keyVariables;

    RowStatement(ModificationStatement cql) {
        this.cql = cql;
        this.restrictions = cql.getRestrictions();
        this.setsPlainColumns = PlainRowParameters.canBuild(cql);
        this.keyVariables = cql.getPartitionKeyBindVariableIndexes();
        this.writesOneRow = !restrictions.keyIsInRelation()
                && !restrictions.clusteringKeyRestrictionsHasIN()
                && !cql.hasSlices()
                && !cql.hasConditions()
                && !cql.requiresRead()
                && !cql.isCounter()
                && StatementPlan.callsOnlyNativeFunctions(cql);
    }

    /** Returns whether a function computes a part of the primary key, which may then differ at each evaluation. */
    boolean computesKey() {
        List<Function> functions = new ArrayList<>();
        restrictions.addFunctionsTo(functions);
        return !functions.isEmpty();
    }

    /** Returns true only if two executions write to the same partition. Cheaper than comparing the partition keys. */
    boolean bindsSameKey(QueryOptions one, QueryOptions other) {
        if (keyVariables == null) {
            return false;
        }
        for (short variable : keyVariables) {
            ByteBuffer value = one.getValues().get(variable);
            // An unset value is an empty buffer that differs from an empty value only by its identity.
            if (value == null
                    || !value.hasRemaining()
                    || !value.equals(other.getValues().get(variable))) {
                return false;
            }
        }
        return true;
    }

    ByteBuffer partitionKey(QueryOptions options, ClientState client) {
        return StatementPlan.onlyKey(restrictions, options, client);
    }

    /** Returns a builder for an update that this statement alone adds to. */
    PartitionUpdate.Builder newBuilder(DecoratedKey key) {
        return setsPlainColumns
                ? new OneRowBuilder(cql.metadata, key, cql.updatedColumns())
                : new PartitionUpdate.Builder(cql.metadata, key, cql.updatedColumns(), 1);
    }

    /** @param timestamp the request's timestamp, which the statement's own takes precedence over */
    void addTo(
            PartitionUpdate.Builder update, QueryOptions options, ClientState client, long timestamp, long nowSecond) {
        Clustering<?> clustering = restrictions.hasClusteringColumnsRestrictions()
                ? Iterables.getOnlyElement(cql.createClustering(options, client))
                : Clustering.EMPTY;
        long rowTimestamp = cql.getTimestamp(timestamp, options);
        int ttl = cql.getTimeToLive(options);
        UpdateParameters parameters = setsPlainColumns
                ? new PlainRowParameters(cql, client, options, rowTimestamp, nowSecond, ttl)
                : new UpdateParameters(
                        cql.metadata, cql.updatedColumns(), client, options, rowTimestamp, nowSecond, ttl, null);
        clustering.validate();
        cql.addUpdateForKey(update, clustering, parameters);
    }
}
