# The App of the tutorial: a page that names its cluster, changed on the canary first.
apiVersion: fleet.pennant.dev/v1alpha1
kind: App
metadata:
  name: kiosk
  namespace: default
spec:
  clusters:
    matchLabels: {env: prod}
  health:
    gracePeriod: 10s   # short, for the tutorial; the default is 30s
  rollout:
    stages:
      - {name: canary, clusters: {matchLabels: {canary: "true"}}}
      - {name: rest}
  manifests:
    inline: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: kiosk}
      spec:
        selector:
          matchLabels: {app: kiosk}
        template:
          metadata:
            labels: {app: kiosk}
          spec:
            terminationGracePeriodSeconds: 1
            containers:
              - name: kiosk
                image: docker.io/library/busybox:1.36
                command: [sh, -c, 'echo "$PAGE" > /tmp/index.html && httpd -f -p 8080 -h /tmp']
                env:
                  - {name: PAGE, value: "Welcome to ${{ cluster.name }}"}
