/** A generation as a Cassandra memtable: what each of Cassandra's calls and flush reasons means for rows that stay put. */
@NullMarked
package io.cassandrapmem.memtable;

import org.jspecify.annotations.NullMarked;
