---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: accessrequests.fleet.pennant.dev
spec:
  group: fleet.pennant.dev
  names:
    categories:
    - pennant
    kind: AccessRequest
    listKind: AccessRequestList
    plural: accessrequests
    singular: accessrequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.requester
      name: Requester
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.pod
      name: Pod
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.template
      name: Template
      priority: 1
      type: string
    - jsonPath: .spec.reason
      name: Why
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AccessRequest is one person's request for one pod in one cluster,
          and then the record of it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AccessRequestSpec says who asks for what, and why.
            properties:
              cluster:
                description: cluster names a Cluster that the template selects.
                maxLength: 63
                minLength: 1
                type: string
              duration:
                description: duration is counted from the grant, and cut to the template's
                  maxDuration.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be at least 1s
                  rule: duration(self) >= duration('1s')
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              groups:
                description: groups must be among that user's own.
                items:
                  maxLength: 256
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              key:
                description: |-
                  key is the public half of a throw-away nkey, which the broker admits to this
                  request's sessions. Without one, the only way in is the template's kubectlAccess.
                maxLength: 56
                type: string
                x-kubernetes-validations:
                - message: must be the public half of a user nkey
                  rule: self.matches('^U[A-Z2-7]{55}$')
              pod:
                description: pod is one of the target's pods, in mode Exec. Without
                  it the agent picks one.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: 'must be a pod''s name: lower-case letters, digits, dots
                    and hyphens'
                  rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
              reason:
                description: reason says why, for the record.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: must say why access is needed
                  rule: self.trim().size() > 0
              requester:
                description: requester must be the user who creates the request, as
                  `kubectl auth whoami` shows them.
                maxLength: 256
                minLength: 1
                type: string
              template:
                description: template names an AccessTemplate in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - cluster
            - reason
            - requester
            - template
            type: object
            x-kubernetes-validations:
            - message: a request cannot be changed; make another
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: AccessRequestStatus is what was granted, and what was done
              with it.
            properties:
              addresses:
                description: addresses are where the requester's key reaches the hub,
                  while the access is active.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              caPin:
                description: caPin is the digest of the public key of the hub's CA,
                  unless that is a public one.
                type: string
              commands:
                description: commands are those started through the agent, oldest
                  first.
                items:
                  description: AccessCommand is one run of pennant exec or pennant
                    logs.
                  properties:
                    container:
                      description: container is where it ran.
                      type: string
                    exec:
                      description: exec is the program and its arguments. It is absent
                        where the log was read.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    startedAt:
                      description: startedAt is when it was asked for.
                      format: date-time
                      type: string
                    terminal:
                      description: terminal is true if it ran in one.
                      type: boolean
                  required:
                  - container
                  - startedAt
                  type: object
                maxItems: 200
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions has Ready, which is True while the access
                  can be used.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endedAt:
                description: endedAt is when the cluster had removed all that it gave.
                format: date-time
                type: string
              expiresAt:
                description: expiresAt is when the access ends. It is set once, when
                  the hub grants the request.
                format: date-time
                type: string
              granted:
                description: granted is what the template gave at that time.
                properties:
                  kubectlAccess:
                    description: kubectlAccess is true if the Role is bound to the
                      requester's own name too.
                    type: boolean
                  mode:
                    description: mode is Exec or Clone.
                    enum:
                    - Exec
                    - Clone
                    type: string
                  target:
                    description: target is the workload.
                    properties:
                      kind:
                        description: kind is Deployment, DaemonSet, StatefulSet, or
                          Argo's Rollout.
                        enum:
                        - Deployment
                        - DaemonSet
                        - StatefulSet
                        - Rollout
                        type: string
                      name:
                        description: name is the workload's.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a workload''s name: lower-case letters,
                            digits, dots and hyphens'
                          rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                      namespace:
                        description: namespace is the workload's, in the workload
                          cluster.
                        maxLength: 63
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a namespace''s name: lower-case letters,
                            digits and hyphens'
                          rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    required:
                    - kind
                    - name
                    - namespace
                    type: object
                  templateUID:
                    description: templateUID tells the template from a later one of
                      the same name.
                    type: string
                required:
                - mode
                - target
                - templateUID
                type: object
              observedGeneration:
                description: observedGeneration is the generation that the status
                  describes.
                format: int64
                type: integer
              phase:
                description: phase is Pending, Granting, Active or Revoking, and at
                  last Expired, Revoked or Denied.
                type: string
              pod:
                description: pod is the one pod that the Role names.
                type: string
              revocation:
                description: revocation says why the hub took the access back.
                properties:
                  message:
                    description: message says more of the reason.
                    type: string
                  reason:
                    description: reason is Revoked if a person asked, and otherwise
                      what no longer holds.
                    type: string
                required:
                - message
                - reason
                type: object
              startedAt:
                description: startedAt is when the Role was bound.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
