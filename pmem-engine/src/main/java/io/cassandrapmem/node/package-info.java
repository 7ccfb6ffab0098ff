/** The engine inside a running node: starting and stopping its heaps, giving tables their memtables, the virtual tables. */
@NullMarked
package io.cassandrapmem.node;

import org.jspecify.annotations.NullMarked;
