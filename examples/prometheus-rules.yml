# Alert rules for Prometheus. They expect the scrape job to be named `adaptsense`.
groups:
  - name: adaptsense
    rules:
      - alert: AdaptsenseDown
        expr: max(up{job="adaptsense"}) == 0 or absent(up{job="adaptsense"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: adaptsense does not answer, so no sensor gives a value.
      - alert: AdaptsenseNoWorker
        expr: max(adaptsense_workers) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No worker is running, so no sensor adapts.
      - alert: SensorBad
        expr: max by (sensor) (max_over_time(adaptsense_sensor_verdict{level="bad"}[10m])) == 1
        labels: {severity: critical}
        annotations:
          summary: "Do not use {{ $labels.sensor }}. The dashboard says why."
      - alert: SensorNeedsAttention
        expr: max by (sensor) (avg_over_time(adaptsense_sensor_verdict{level="caution"}[30m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} needs attention. The dashboard says why."
      - alert: LabResultHeld
        expr: max by (sensor) (adaptsense_sensor_held) > 0
        labels: {severity: warning}
        annotations:
          summary: "A lab result of {{ $labels.sensor }} is held. Accept, correct or withdraw it."
      - alert: LabResultsFindNoRow
        expr: max by (sensor) (delta(adaptsense_sensor_waiting[6h])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Lab results of {{ $labels.sensor }} find no row. Check the clocks and the zone."
      - alert: AdaptationFailed
        expr: max by (sensor, strategy) (delta(adaptsense_lane_failures[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.strategy }} of {{ $labels.sensor }} failed to adapt. Its previous version stands."
      - alert: BacklogGrowing
        expr: max by (sensor) (min_over_time(adaptsense_lane_pending[1h])) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lanes of {{ $labels.sensor }} are falling behind. Add a worker."
      - alert: LaneBehind
        expr: max by (sensor, strategy) (adaptsense_lane_behind_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.strategy }} of {{ $labels.sensor }} has left a batch waiting for half an hour."
