/** The engine inside a running node: starting and stopping its heaps, its records of them, giving tables their memtables. */
@NullMarked
package io.cassandrapmem.node.lifecycle;

import org.jspecify.annotations.NullMarked;
