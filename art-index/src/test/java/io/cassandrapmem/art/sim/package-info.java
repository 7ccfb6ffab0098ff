/**
 * Owns the crash simulation: a medium that can lose power at any flush, the driver that crashes a workload on that
 * medium, and small aids for randomised tests. May use the public classes of this module. Other modules use the package
 * through the test jar.
 */
package io.cassandrapmem.art.sim;
