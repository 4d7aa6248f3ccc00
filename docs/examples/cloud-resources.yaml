# The cloud resource operator, from OLM, with a bucket for backups, a database and a cache.
# The clusters need OLM, and a CatalogSource that offers the package.
apiVersion: fleet.pennant.dev/v1alpha1
kind: App
metadata:
  name: cloud-resources
  namespace: default
spec:
  clusters:
    matchLabels: {region: eu}
  operator:                          # runs in cloud-resources-operator
    subscription:
      package: cloud-resources
      csv: cloud-resources.v1.1.4
      source: integreatly
      sourceNamespace: olm
    resources:
      - object:
          apiVersion: integreatly.org/v1alpha1
          kind: BlobStorage
          metadata: {name: "backups-${{ cluster.name }}"}
          spec: {type: managed, tier: production, secretRef: {name: backups}}
        health: &provisioned
          healthy: self.status.phase == "complete"
          failed: self.status.phase == "failed"
        secret: backups
        keep: true                   # stays when the App is removed
      - object:
          apiVersion: integreatly.org/v1alpha1
          kind: Postgres
          metadata: {name: orders}
          spec: {type: managed, tier: production, secretRef: {name: orders}}
        health: *provisioned
        secret: orders               # with no keep, it blocks the removal until you decide
        outputs:
          postgresVersion: self.status.version
      - object:
          apiVersion: integreatly.org/v1alpha1
          kind: Redis
          metadata: {name: sessions}
          spec: {type: managed, tier: production, secretRef: {name: sessions}}
        health: *provisioned
        secret: sessions
        keep: false                  # is deleted with the App
    teardown: [Postgres, Redis, BlobStorage]
