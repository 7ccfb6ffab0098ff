/**
 * Tables with {@code disk_copy: true}. Cassandra's commit log and SSTables hold every row of such a table. The heap
 * holds its <b>deltas</b>, which are the memtables that Cassandra flushes, and one <b>hot copy</b> of complete
 * partitions, which answers reads.
 *
 * <p>Invariants:
 *
 * <ol>
 *   <li>The commit log and the SSTables suffice, so a heap may be lost at any time.
 *   <li>A complete entry outside the ranges in doubt answers as the deltas and the SSTables together would.
 *   <li>An entry loses a tombstone only by reading the disk again. So it may hide a write that is older than a purged
 *       tombstone for a while, as a replica that compacts late does. It never shows a row that the disk hides.
 *   <li>The stored fingerprint names only SSTables whose content the entries reflect. So a kill can cost a cold start,
 *       and never a wrong answer.
 *   <li>Any event that the engine cannot follow <b>abandons</b> the copy. A new copy starts empty.
 * </ol>
 */
@NullMarked
package io.cassandrapmem.node.tier;

import org.jspecify.annotations.NullMarked;
