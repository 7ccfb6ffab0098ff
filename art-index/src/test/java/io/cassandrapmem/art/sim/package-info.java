/** A medium that can lose power at any flush, and the driver that crashes a workload on it. Shared through the test jar. */
package io.cassandrapmem.art.sim;
