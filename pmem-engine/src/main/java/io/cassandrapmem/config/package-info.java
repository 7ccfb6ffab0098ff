/** The parameters of a pmem memtable configuration, as people type them. Touches no file and no node. */
@NullMarked
package io.cassandrapmem.config;

import org.jspecify.annotations.NullMarked;
