/** Writes a generation's rows as ordinary SSTables, in a node or without one. */
@NullMarked
package io.cassandrapmem.storage.sstable;

import org.jspecify.annotations.NullMarked;
