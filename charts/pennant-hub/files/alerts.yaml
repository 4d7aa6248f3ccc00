# Example alerts on the hub's metrics, as a Prometheus rule file. monitoring.alerts installs them as a PrometheusRule.
groups:
  - name: pennant-hub
    rules:
      - alert: PennantHubDown
        expr: absent(pennant_hub_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No hub is leading
          description: Workloads keep running, but changes wait and statuses go stale. Run 'pennant check'.
      - alert: PennantFleetSilent
        expr: sum(pennant_silent_clusters{longer_than="5m"}) > 1 and sum(pennant_silent_clusters{longer_than="5m"}) > sum(pennant_clusters{state=~"ready|not_ready|api_unavailable|silent"}) / 2
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Most of the fleet is silent
          description: "{{ $value }} clusters are silent, so the fault is likely to be at the hub's address. Run 'pennant check'."
      - alert: PennantClustersSilent
        expr: sum(pennant_silent_clusters{longer_than="1h"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Clusters have been silent for over an hour
          description: "'pennant status -o wide' names all {{ $value }}. Their workloads keep running. At the site, 'pennant check' says why the agent is cut off."
      - alert: PennantClusterAPIDown
        expr: sum(pennant_clusters{state="api_unavailable"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Agents are connected, and their API servers do not answer
          description: "'pennant status -o wide' names all {{ $value }}. Look at their control planes."
      - alert: PennantIdentityConflict
        expr: sum(pennant_clusters{state="identity_conflict"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Two clusters use one key, so neither is sent changes
          description: A disk was cloned, or a key stolen. 'pennant status' names the cluster.
      - alert: PennantAppStalled
        expr: max by (app_namespace, app_name) (pennant_app_stalled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: App {{ $labels.app_namespace }}/{{ $labels.app_name }} goes no further as it stands
          description: Run 'pennant explain {{ $labels.app_name }} -n {{ $labels.app_namespace }}'.
      - alert: PennantSourceFailing
        expr: max by (app_namespace, app_name) (pennant_app_source_failing) > max by (app_namespace, app_name) (pennant_app_stalled)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: App {{ $labels.app_namespace }}/{{ $labels.app_name }} gets no updates, because its source is failing
          description: What is installed keeps running. Run 'pennant explain {{ $labels.app_name }} -n {{ $labels.app_namespace }}'.
      - alert: PennantAppFailing
        expr: max by (app_namespace, app_name) (pennant_app_clusters{state="failed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: App {{ $labels.app_namespace }}/{{ $labels.app_name }} is failing on {{ $value }} of its clusters
          description: Run 'pennant explain {{ $labels.app_name }} -n {{ $labels.app_namespace }}'.
      - alert: PennantRolloutBlocked
        expr: max by (app_namespace, app_name) (pennant_app_rollout_phase{phase="Blocked"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.app_namespace }}/{{ $labels.app_name }} waits for silent clusters
          description: The change may have cut them off. Run 'pennant explain {{ $labels.app_name }} -n {{ $labels.app_namespace }}'.
      - alert: PennantCertificateExpiring
        expr: min(pennant_hub_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The hub's certificate has less than two weeks left
          description: No agent can connect once it runs out. Renew the Secret named in tls.secretName; the hub picks it up by itself.
      - alert: PennantHubReconcileErrors
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total[5m]) and on (job, instance) pennant_hub_info) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The hub's {{ $labels.controller }} controller keeps failing
          description: Run 'pennant check', and read the hub's log.
