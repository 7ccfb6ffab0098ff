/**
 * The heap's part in Cassandra's operations: streaming, repair, snapshots, nodetool's walks, and the figures that tools read.
 * The overlay calls in through {@link io.cassandrapmem.node.operations.TableOperations}.
 */
@NullMarked
package io.cassandrapmem.node.operations;

import org.jspecify.annotations.NullMarked;
