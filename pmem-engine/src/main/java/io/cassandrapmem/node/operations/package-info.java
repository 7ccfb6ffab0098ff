/**
 * Owns the engine's part in Cassandra's operations on a table: streaming, repair, snapshots, restore, TRUNCATE, index
 * builds, the nodetool commands that scan a table, and size and load estimates. The overlay calls in through
 * {@link io.cassandrapmem.node.operations.TableOperations} and {@link io.cassandrapmem.node.operations.TableIndexes}.
 *
 * <p>May use {@code node.maintenance}, {@code node.table} and the packages below them.
 */
@NullMarked
package io.cassandrapmem.node.operations;

import org.jspecify.annotations.NullMarked;
