# Prometheus's alert rules for the engine. They need the metrics of jmx_exporter.yaml.
groups:
  - name: cassandra-pmem
    rules:
      - alert: PmemHeapTakesNoWrites
        expr: cassandra_pmemheap_takeswrites == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} takes no writes."
          description: "`pmemtool status` gives the cause. Make room in a full heap. Otherwise repair the disk if it has failed, and restart the node."
      - alert: PmemWritesRefused
        expr: increase(cassandra_pmemheap_refusedwrites_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} has refused writes for lack of space."
          description: "Run `pmemtool resize`, or delete data. Then repair the node."
      - alert: PmemHeapNearlyFull
        expr: cassandra_pmemheap_freebytes < cassandra_pmemheap_usablebytes / 4 and cassandra_pmemheap_diskcopy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} is more than three quarters full."
          description: "Run `pmemtool resize`, or delete data."
      - alert: PmemDamageFound
        expr: increase(cassandra_pmemheap_damagereports_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} or another heap of that node is damaged."
          description: "The log names the table. Run `nodetool scrub` on it, and then a full repair."
      - alert: PmemJobFailing
        expr: cassandra_pmemheap_failedjobs > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} has a background job that keeps failing."
          description: "`pmemtool status` gives the cause. Once you have removed it, the engine retries the job by itself."
      - alert: PmemRefillDue
        expr: cassandra_pmemheap_awaitsrefill == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} has started empty, and the node is out of service."
          description: "Run `pmemtool refill`, which also shows what a running refill waits for."
      - alert: PmemSaveFailed
        expr: cassandra_pmemheap_savefailed == 1
        labels: {severity: critical}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} is not saved, and a reboot would lose it."
          description: "Remove the cause that `pmemtool status` gives, and run `nodetool drain` again."
      - alert: PmemNoRoomToSave
        expr: cassandra_pmemheap_lacksroomtosave == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Heap {{ $labels.heap }} on {{ $labels.instance }} would not fit in the data directory at a drain."
          description: "Free disk space before the next reboot."
      - alert: PmemTableSpilled
        expr: cassandra_pmemtable_spilled == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.table }} on {{ $labels.instance }} has rows in SSTables, and is slower to read."
          description: "Make room in the heap. Run `pmemtool absorb` if the table does not return by itself."
      - alert: PmemTableKeptInSSTables
        expr: cassandra_pmemtable_keptinsstables == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.table }} on {{ $labels.instance }} asks for a heap, and cannot use it."
          description: "`pmemtool status` gives the reason."
      - alert: PmemPurgeFallsBehind
        expr: cassandra_pmemtable_purgebacklog >= 100000 and deriv(cassandra_pmemtable_usedbytes[30m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.table }} on {{ $labels.instance }} grows, because its data expires faster than the node removes it."
          description: "Add cores or nodes."
      - alert: PmemHotCopyOff
        expr: cassandra_pmemtable_hotcopyisoff == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.table }} on {{ $labels.instance }} is read from SSTables, because it can have no hot copy."
          description: "`pmemtool status` gives the reason."
      - alert: PmemHotCopyKeepsBeingDropped
        expr: increase(cassandra_pmemtable_hotabandons_total[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.table }} on {{ $labels.instance }} keeps losing its hot copy."
          description: "Look for `Dropped the hot copy` in the log. The heap may be too small for the writes, or damaged."
      - alert: PmemDeltaNotFlushed
        expr: cassandra_pmemtable_deltaisoverdue == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.keyspace }}.{{ $labels.table }} on {{ $labels.instance }} has writes that are long overdue for an SSTable."
          description: "Check the free space of the data directories, and the log."
