rule_files: [../../examples/prometheus-rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="adaptsense"}', values: 1x10 0x10}
      - {series: adaptsense_workers, values: 1x10 0x10}
      - {series: 'adaptsense_sensor_verdict{sensor="r", level="bad"}', values: 0x10 1 0 1 0x30}
      - {series: 'adaptsense_sensor_verdict{sensor="r", level="caution"}', values: 0x10 1 0x30 1x60}
      - {series: 'adaptsense_sensor_held{sensor="r"}', values: 0x10 1x10}
      - {series: 'adaptsense_sensor_waiting{sensor="r"}', values: 0x10 2x100}
      - {series: 'adaptsense_lane_failures{sensor="r", strategy="auto"}', values: 0x10 1x10}
      - {series: 'adaptsense_lane_pending{sensor="r", strategy="auto"}', values: 0+1x100}
      - {series: 'adaptsense_lane_behind_seconds{sensor="r", strategy="auto"}', values: 0+60x100}
    alert_rule_test:
      - {eval_time: 20m, alertname: LaneBehind}
      - {eval_time: 5m, alertname: AdaptsenseDown}
      - {eval_time: 40m, alertname: SensorBad}
      - {eval_time: 40m, alertname: SensorNeedsAttention}
      - eval_time: 18m
        alertname: AdaptsenseDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: adaptsense does not answer, so no sensor gives a value.
      - eval_time: 18m
        alertname: AdaptsenseNoWorker
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No worker is running, so no sensor adapts.
      - eval_time: 18m
        alertname: SensorBad
        exp_alerts:
          - exp_labels: {severity: critical, sensor: r}
            exp_annotations:
              summary: "Do not use r. The dashboard says why."
      - eval_time: 90m
        alertname: SensorNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning, sensor: r}
            exp_annotations:
              summary: "r needs attention. The dashboard says why."
      - eval_time: 18m
        alertname: LabResultHeld
        exp_alerts:
          - exp_labels: {severity: warning, sensor: r}
            exp_annotations:
              summary: "A lab result of r is held. Accept, correct or withdraw it."
      - eval_time: 90m
        alertname: LabResultsFindNoRow
        exp_alerts:
          - exp_labels: {severity: warning, sensor: r}
            exp_annotations:
              summary: "Lab results of r find no row. Check the clocks and the zone."
      - eval_time: 18m
        alertname: AdaptationFailed
        exp_alerts:
          - exp_labels: {severity: warning, sensor: r, strategy: auto}
            exp_annotations:
              summary: "auto of r failed to adapt. Its previous version stands."
      - eval_time: 90m
        alertname: BacklogGrowing
        exp_alerts:
          - exp_labels: {severity: warning, sensor: r}
            exp_annotations:
              summary: "The lanes of r are falling behind. Add a worker."
      - eval_time: 40m
        alertname: LaneBehind
        exp_alerts:
          - exp_labels: {severity: warning, sensor: r, strategy: auto}
            exp_annotations:
              summary: "auto of r has left a batch waiting for half an hour."
