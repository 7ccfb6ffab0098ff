/**
 * Writes a generation's rows as ordinary SSTables. Needs no running node, so the offline tools use it too. May use
 * {@code storage.store}, {@code storage.partition} and {@code storage.format}.
 */
@NullMarked
package io.cassandrapmem.storage.sstable;

import org.jspecify.annotations.NullMarked;
