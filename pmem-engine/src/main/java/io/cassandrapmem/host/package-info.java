/**
 * Inspects the machine: how much memory it has, what durability and space a directory offers a heap, and which process
 * has files open. Leaves nothing changed, and needs no running node. Uses {@code art-index}, and no other package of
 * the engine.
 */
@NullMarked
package io.cassandrapmem.host;

import org.jspecify.annotations.NullMarked;
