/**
 * The engine inside a running Cassandra node. Each package below may use only those after it: {@code lifecycle}; then
 * {@code operations}, {@code metrics} and {@code shortpath}, which do not use each other; then {@code maintenance}, {@code table},
 * {@code index}, {@code disk} and {@code job}.
 */
@NullMarked
package io.cassandrapmem.node;

import org.jspecify.annotations.NullMarked;
