/**
 * What a node shows of its heaps and their tables. Each figure is defined once, and appears under one name in
 * {@code system_pmem}, in Cassandra's metrics and in {@code pmemtool status}. It only reads.
 */
@NullMarked
package io.cassandrapmem.node.metrics;

import org.jspecify.annotations.NullMarked;
