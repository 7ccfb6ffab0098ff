/**
 * Owns the figures that a node reports about its heaps, tables and jobs. Each figure is defined once, and has the same
 * name in {@code system_pmem}, in Cassandra's metrics (in camel case) and in {@code pmemtool status}.
 *
 * <p>May read from {@code node.maintenance}, {@code node.table} and the packages below them, and changes nothing there.
 */
@NullMarked
package io.cassandrapmem.node.metrics;

import org.jspecify.annotations.NullMarked;
