# Three NATS servers with JetStream, on every production cluster. Clients log in with the Secret bus-client.
apiVersion: fleet.pennant.dev/v1alpha1
kind: App
metadata:
  name: bus
  namespace: default
spec:
  clusters:
    matchLabels: {env: prod}
  nats:
    size: 3
  # Removal waits until every server says that it has no streams, which the demo's
  # simulated pods cannot. Leave this out where the streams matter.
  removal: {deleteData: true}
