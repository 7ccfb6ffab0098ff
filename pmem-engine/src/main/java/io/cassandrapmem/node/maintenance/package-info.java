/**
 * Owns the background work that keeps a heap usable: collecting garbage, purging, emptying sparse pages and absorbing
 * SSTables. As a heap fills, this package also throttles writes and requests spills.
 *
 * <p>May use {@code node.table} and the packages below it.
 */
@NullMarked
package io.cassandrapmem.node.maintenance;

import org.jspecify.annotations.NullMarked;
