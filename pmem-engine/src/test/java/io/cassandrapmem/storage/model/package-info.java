/** What model tests of the engine are made of: random updates and queries, a stock table to compare with, and a clock. */
package io.cassandrapmem.storage.model;
