/**
 * Parses and validates the parameters of a pmem memtable configuration, accepting the variations in how people type
 * them. Uses the option types of {@code art-index} and no other package of the engine. Reads no file and needs no
 * running node.
 */
@NullMarked
package io.cassandrapmem.config;

import org.jspecify.annotations.NullMarked;
