/**
 * The tables of one heap: the catalogue, and each generation's partitions across the shards. Needs Cassandra's classes but
 * no running node, so the offline tool and the crash simulation use it as the node does.
 */
@NullMarked
package io.cassandrapmem.storage.store;

import org.jspecify.annotations.NullMarked;
