cluster_name: 'Mine'
memtable:
  configurations:
    # >>> cassandra-pmem: scripts/install --uninstall removes this block
    pmem:
      class_name: io.cassandrapmem.PmemMemtable
      parameters:
        directory: /var/lib/pmem-fixture
        size: 8GiB
    # <<< cassandra-pmem
    default:
      class_name: SkipListMemtable
num_tokens: 4
