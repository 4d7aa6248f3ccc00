# The hub stores charts and keys in Secrets, and RBAC cannot say which Secrets it may create. Two sorts would give it
# more rights: a token for another ServiceAccount, and a record of its own Helm release, whose values an upgrade keeps.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pennant-hub-secrets
  labels:
    {{- include "pennant-hub.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [secrets]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: by-the-hub
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:pennant-hub'
  validations:
    - expression: >-
        [object, oldObject].all(secret, secret == null ||
          secret.metadata.name.startsWith('pennant-hub-') &&
          secret.type in ['Opaque', 'kubernetes.io/tls', 'pennant.dev/blob'] &&
          secret.metadata.?labels.?owner.orValue('') != 'helm')
      reason: Forbidden
      message: the hub may write only its own Secrets, and no ServiceAccount token or Helm release
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pennant-hub-secrets
  labels:
    {{- include "pennant-hub.labels" . | nindent 4 }}
spec:
  policyName: pennant-hub-secrets
  validationActions: [Deny]
