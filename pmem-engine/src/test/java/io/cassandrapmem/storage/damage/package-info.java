/**
 * Flips bits in a heap that has been in use, and checks that every later read either returns what was written or
 * reports damage. Uses {@code storage.model} and the simulated medium of {@code art-index}.
 */
package io.cassandrapmem.storage.damage;
