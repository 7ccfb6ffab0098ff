# For `promtool test rules`. Each alert has a node that must fire it, and a node that must not.
rule_files: [../../../../../config/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_takeswrites{instance="ill", heap="pmem"}', values: 0x90}
      - {series: 'cassandra_pmemheap_takeswrites{instance="well", heap="pmem"}', values: 1x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemHeapTakesNoWrites"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_refusedwrites_total{instance="ill", heap="pmem"}', values: 0+1x90}
      - {series: 'cassandra_pmemheap_refusedwrites_total{instance="well", heap="pmem"}', values: 7x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemWritesRefused"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_freebytes{instance="ill", heap="pmem"}', values: 20x90}
      - {series: 'cassandra_pmemheap_usablebytes{instance="ill", heap="pmem"}', values: 100x90}
      - {series: 'cassandra_pmemheap_diskcopy{instance="ill", heap="pmem"}', values: 0x90}
      - {series: 'cassandra_pmemheap_freebytes{instance="well", heap="pmem"}', values: 20x90}
      - {series: 'cassandra_pmemheap_usablebytes{instance="well", heap="pmem"}', values: 100x90}
      - {series: 'cassandra_pmemheap_diskcopy{instance="well", heap="pmem"}', values: 1x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemHeapNearlyFull"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_damagereports_total{instance="ill", heap="pmem"}', values: 0x60 1x30}
      - {series: 'cassandra_pmemheap_damagereports_total{instance="well", heap="pmem"}', values: 0x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemDamageFound"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_failedjobs{instance="ill", heap="pmem"}', values: 1x90}
      - {series: 'cassandra_pmemheap_failedjobs{instance="well", heap="pmem"}', values: 0x75 1x15}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemJobFailing"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_awaitsrefill{instance="ill", heap="pmem"}', values: 1x90}
      - {series: 'cassandra_pmemheap_awaitsrefill{instance="well", heap="pmem"}', values: 1x10 0x80}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemRefillDue"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_savefailed{instance="ill", heap="pmem"}', values: 0x79 1x10}
      - {series: 'cassandra_pmemheap_savefailed{instance="well", heap="pmem"}', values: 0x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemSaveFailed"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemheap_lacksroomtosave{instance="ill", heap="pmem"}', values: 1x90}
      - {series: 'cassandra_pmemheap_lacksroomtosave{instance="well", heap="pmem"}', values: 0x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemNoRoomToSave"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemtable_spilled{instance="ill", keyspace="ks", table="t"}', values: 1x90}
      - {series: 'cassandra_pmemtable_spilled{instance="well", keyspace="ks", table="t"}', values: 1x20 0x70}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemTableSpilled"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemtable_keptinsstables{instance="ill", keyspace="ks", table="t"}', values: 1x90}
      - {series: 'cassandra_pmemtable_keptinsstables{instance="well", keyspace="ks", table="t"}', values: 0x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemTableKeptInSSTables"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemtable_purgebacklog{instance="ill", keyspace="ks", table="t"}', values: 100000x90}
      - {series: 'cassandra_pmemtable_usedbytes{instance="ill", keyspace="ks", table="t"}', values: 1000+10x90}
      - {series: 'cassandra_pmemtable_purgebacklog{instance="well", keyspace="ks", table="t"}', values: 100000x90}
      - {series: 'cassandra_pmemtable_usedbytes{instance="well", keyspace="ks", table="t"}', values: 1000x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemPurgeFallsBehind"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemtable_hotcopyisoff{instance="ill", keyspace="ks", table="t"}', values: 1x90}
      - {series: 'cassandra_pmemtable_hotcopyisoff{instance="well", keyspace="ks", table="t"}', values: 0x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemHotCopyOff"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemtable_hotabandons_total{instance="ill", keyspace="ks", table="t"}', values: 0+1x90}
      - {series: 'cassandra_pmemtable_hotabandons_total{instance="well", keyspace="ks", table="t"}', values: 0x60 1x30}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemHotCopyKeepsBeingDropped"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: 'cassandra_pmemtable_deltaisoverdue{instance="ill", keyspace="ks", table="t"}', values: 1x90}
      - {series: 'cassandra_pmemtable_deltaisoverdue{instance="well", keyspace="ks", table="t"}', values: 0x90}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{instance="ill", alertname="PmemDeltaNotFlushed"}', value: 1}]
