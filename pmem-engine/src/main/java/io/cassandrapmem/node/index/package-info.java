/**
 * Cassandra's two kinds of secondary index, over entries in a generation: how a row becomes entries, and how a query reads them.
 * Planning, filtering and the indexes of SSTables stay Cassandra's.
 */
@NullMarked
package io.cassandrapmem.node.index;

import org.jspecify.annotations.NullMarked;
