/**
 * How tables are stored in a heap. The packages below need no running node, so the offline tools use them too. Each may use
 * only those after it: {@code sstable}, {@code store}, {@code partition}, {@code format}.
 */
@NullMarked
package io.cassandrapmem.storage;

import org.jspecify.annotations.NullMarked;
