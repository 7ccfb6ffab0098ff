/**
 * Fixtures for tests that compare the engine with a model: random updates and queries, a stock Cassandra table to
 * compare with, a clock, and a store on a simulated medium. Uses the engine's {@code storage} packages, and needs no
 * running node.
 */
package io.cassandrapmem.storage.model;
