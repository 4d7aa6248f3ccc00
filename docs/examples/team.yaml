# What an administrator applies for the team in namespace team-pos of the hub's cluster.
# `pennant apply` also creates that namespace, and the RoleBinding that lets the hub into it.
apiVersion: fleet.pennant.dev/v1alpha1
kind: ClusterGrant
metadata: {name: team-pos}
spec:
  namespaces: [team-pos]
  clusters: {matchLabels: {env: prod, region: eu}}
  targetNamespaces: ["pos-*"]
  serviceAccount: {namespace: pos-system, name: deployer}
---
# The account, on the same clusters. RBAC has no patterns, so it is bound in every
# namespace, and the agent keeps it to pos-*.
apiVersion: fleet.pennant.dev/v1alpha1
kind: App
metadata: {name: pos-system, namespace: default}
spec:
  clusters: {matchLabels: {env: prod, region: eu}}
  manifests:
    inline: |
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: deployer}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRoleBinding
      metadata: {name: pos-deployer}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
      subjects:
        - {kind: ServiceAccount, namespace: pos-system, name: deployer}
