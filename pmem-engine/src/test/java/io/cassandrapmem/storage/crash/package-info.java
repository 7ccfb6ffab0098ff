/**
 * Crashes the whole engine on a simulated medium. A {@code Workload} takes steps and notes what each may leave; a
 * {@code CrashedStore} checks one image. Whatever else the engine comes to store belongs in {@code TableState}.
 */
package io.cassandrapmem.storage.crash;
