/** What keeps a heap usable unasked: collecting garbage, purging, emptying sparse pages, absorbing SSTables, and spilling when it fills. */
@NullMarked
package io.cassandrapmem.node.maintenance;

import org.jspecify.annotations.NullMarked;
