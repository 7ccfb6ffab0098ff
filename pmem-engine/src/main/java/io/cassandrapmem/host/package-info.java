/** Questions to the machine: its memory, what a directory can promise a heap, who has files open. Changes nothing. */
@NullMarked
package io.cassandrapmem.host;

import org.jspecify.annotations.NullMarked;
