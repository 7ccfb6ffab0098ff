/** Flips bits in a used heap, and holds every later answer to what was written. */
package io.cassandrapmem.storage.damage;
